"""Tell people about alerts."""
