"""What every compiled part of the engine shares."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numpy.typing import NDArray

from models.engine.rules import SILENT_INTERVALS

Values = NDArray[Any]
# Without reference counts and Python wrappers, and inlined, the engine runs three times as fast.
LEAN: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
NEXT_TO_NOTHING = 1e-12
"""An average is made to decay to this, as the smallest floats are a hundred times slower."""


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other compiled functions call, and that allocates nothing."""
    options = {**LEAN, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


@compiled
def median_of(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@compiled
def push(history: Values, value: float) -> None:
    for index in range(len(history) - 1, 0, -1):
        history[index] = history[index - 1]
    history[0] = value


@compiled
def fill(history: Values, value: float) -> None:
    for index in range(len(history)):
        history[index] = value


@compiled
def has(gases: int, gas: int) -> bool:
    return (gases >> gas) & 1 == 1


@compiled
def silent_days(interval_days: float) -> float:
    """How long a monitor may go unheard. Gaps shorter than a day leave the trends whole."""
    return max(SILENT_INTERVALS * interval_days, 1.0)
