"""The two papers' experiments, on any labelled file. Needs the `compare` extra."""
