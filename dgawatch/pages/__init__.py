"""The status pages and the HTML reports, drawn by one renderer."""
