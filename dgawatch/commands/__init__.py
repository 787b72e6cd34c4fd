"""One module per group of commands. Each imports heavy libraries only when it runs."""
