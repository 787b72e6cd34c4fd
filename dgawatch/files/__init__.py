"""The one reader of CSV files and spreadsheets, behind every command."""
