"""The published diagnostic methods. Each takes rows of gases in ppm, in the order of `GASES`."""
