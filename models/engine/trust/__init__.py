"""Step 1: can this value, of this gas, from this source, be believed? It touches no alert."""
