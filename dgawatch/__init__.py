"""Watch the gases dissolved in power transformers' oil.

Only the names in `__all__` are public.
"""

import os
from typing import TYPE_CHECKING, Any

from models.errors import DgawatchError

if TYPE_CHECKING:
    from dgawatch.notebook import backtest, diagnose

__all__ = ["DgawatchError", "backtest", "diagnose"]

# Our matrices are small, and a second thread halves the speed of tuning. It must precede NumPy.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def __getattr__(name: str) -> Any:
    """Import the engine only when it is wanted, so that every command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'dgawatch' has no attribute {name!r}")
    from dgawatch import notebook

    return getattr(notebook, name)


def __dir__() -> list[str]:
    return __all__
