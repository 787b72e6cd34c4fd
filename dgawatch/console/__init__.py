"""The web server that shows the live fleet."""
