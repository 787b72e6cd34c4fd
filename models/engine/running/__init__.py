"""Run the kernels: as machine code when there is some, and until then as the Python they are."""
