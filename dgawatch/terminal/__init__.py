"""Print results for people and for programs."""
