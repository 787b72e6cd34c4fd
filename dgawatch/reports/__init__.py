"""Reports that open with no server."""
