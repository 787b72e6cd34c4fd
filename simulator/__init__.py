"""A synthetic fleet, and replay of recorded readings."""
