"""The views and charts that the console and the reports share."""
