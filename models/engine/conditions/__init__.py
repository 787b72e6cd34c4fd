"""Step 2: what do the trusted values show? Yes, no or cannot tell, with no knowledge of alerts."""
