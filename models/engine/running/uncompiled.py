"""Run a kernel as plain Python, on the same memory and with the same arithmetic as compiled."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from models.engine.kernel import Work


def run_uncompiled(kernel: Callable[[Work], None], work: Work) -> None:
    kernel(as_python(work))


def as_python(work: Work) -> Work:
    """Through ctypes, a field is read as a Python number, and rounded to its size when written."""
    return Work._make(map(_view, work))


@cache
def _element_type(dtype: np.dtype) -> Any:
    # NumPy leaves the layout of a packed record implied, which ctypes dislikes.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return np.ctypeslib.as_ctypes_type(dtype)


def _view(array: np.ndarray) -> Any:
    view: Any = _element_type(array.dtype)
    for length in reversed(array.shape):
        view *= length
    return view.from_buffer(array)
