"""Measurements behind the figures in the docs."""

import dgawatch  # noqa: F401  It limits BLAS's threads, for peers as for the command.
