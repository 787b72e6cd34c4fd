"""The command: settings, file reading, pages and the local stack."""

import os

# Our matrices are small, and a second thread halves the speed of tuning. It must precede NumPy.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
