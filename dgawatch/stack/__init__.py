"""The local stack: real servers and our services as child processes, with no Docker or root."""
