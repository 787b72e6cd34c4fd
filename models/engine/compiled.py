"""What every compiled part of the engine shares.

Each such function also runs as plain Python, with the same answers. So it indexes one axis at a
time, writes through no slice, and uses `divide` wherever a divisor can be 0.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.engine.rules import SILENT_INTERVALS

Values = NDArray[Any]
FUNCTIONS: list[Callable[..., Any]] = []
NEXT_TO_NOTHING = 1e-12
"""An average is made to decay to this, as the smallest floats are a hundred times slower."""


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function for the compiler. It must allocate nothing."""
    FUNCTIONS.append(function)
    return function


@compiled
def as_stored(value: float) -> float:
    """Round as a state's field does, so that the two can be compared."""
    return float(np.float32(value))


@compiled
def divide(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.inf


@compiled
def median_of(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@compiled
def push(history: Values, value: float) -> None:
    push_within(history, value, len(history))


@compiled
def push_within(history: Values, value: float, length: int) -> None:
    for index in range(length - 1, 0, -1):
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
