"""Refresh the model from the findings that people record."""
