"""The command: settings, file reading, pages and the local stack."""
