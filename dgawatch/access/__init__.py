"""Who may do what: accounts, API tokens and their roles."""
