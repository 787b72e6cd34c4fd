"""The published limits, and the IEEE C57.104 status that they give."""
