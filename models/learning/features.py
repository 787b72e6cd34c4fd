"""The network's inputs: the default set, and each paper's own.

A *sample* is a row of five or more gases in ppm, in the order of `GASES`, or of the three `RATIOS`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.errors import DgawatchError
from models.gases import (
    C2H2,
    C2H4,
    C2H6,
    CH4,
    FAULT_GASES,
    H2,
    RATIOS,
    ratio_codes,
    three_ratios,
)

Samples = NDArray[np.float64]

FLOORS_PPM = np.array([0.3, 0.3, 0.3, 0.3, 0.02])
"""Added to each gas, so that zeros and traces give finite, similar ratios. Acetylene's is the
smallest, or no acetylene over no ethylene would look like a discharge."""
RATIO_RANGE = (1e-3, 1e3)
CODE_EDGES = ((0, 0.1), (0, 1), (0, 3), (1, 0.1), (1, 1), (2, 1), (2, 3))
"""Each ratio and value at which DL/T 722 or IEC 60599 changes its answer."""
EDGE_WIDTH = 0.035
"""In decades: 8 %, about the error in a ratio of two measured gases."""

_EDGE_RATIOS = np.array([ratio for ratio, _ in CODE_EDGES])
_LOG_EDGES = np.log10([[edge] for _, edge in CODE_EDGES])
_TOPS, _BOTTOMS, _TRIANGLE = np.array([(C2H2, CH4, C2H4), (C2H4, H2, C2H6), (CH4, C2H4, C2H2)])


def has_gases(samples: Samples) -> bool:
    return samples.shape[1] > len(RATIOS)


def raw_ratios(samples: Samples) -> NDArray[np.float64]:
    """Paper A's inputs. Two gases that are both undetected count as equal."""
    ratios = three_ratios(samples) if has_gases(samples) else samples
    return np.nan_to_num(ratios, nan=1.0).clip(0, RATIO_RANGE[1])


def coded_ratios(samples: Samples) -> NDArray[np.float64]:
    """Paper B's inputs."""
    return ratio_codes(raw_ratios(samples))


def log_ratios(samples: Samples) -> NDArray[np.float64]:
    """The default inputs, as far as three ratios can give them."""
    return _with_soft_edges(np.log10(raw_ratios(samples).clip(*RATIO_RANGE)).T).T


def gas_ratios(gases_ppm: Samples) -> NDArray[np.float64]:
    """The default inputs. All are ratios of gases, so the amount of gas does not matter."""
    if not has_gases(gases_ppm):
        raise DgawatchError(
            "These cases are ratios, but the gas-ratios features need the five gases. Give the "
            "gases, or train on this file with --features log-ratios."
        )
    gases = np.array(gases_ppm[:, : len(FAULT_GASES)].T, order="C")
    gases += FLOORS_PPM[:, None]
    logs = np.log10(gases.take(_TOPS, axis=0) / gases.take(_BOTTOMS, axis=0))
    triangle = gases.take(_TRIANGLE, axis=0)
    shares = np.sqrt(gases / gases.sum(axis=0)), triangle / triangle.sum(axis=0)
    return np.concatenate([_with_soft_edges(logs), *shares]).T


def _with_soft_edges(logs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Add paper B's codes, as steps that are blurred so that noise cannot flip an answer."""
    steps = np.tanh((logs.take(_EDGE_RATIOS, axis=0) - _LOG_EDGES) / EDGE_WIDTH)
    return np.concatenate([logs, steps])


@dataclass(frozen=True)
class FeatureSet:
    compute: Callable[[Samples], NDArray[np.float64]]
    usual_sigma: dict[str, float]
    """Each feature's name, and where the search for its σ starts, in standard deviations."""


_LOG_RATIOS = {f"log_{ratio}": 1.75 for ratio in RATIOS} | {
    f"{RATIOS[ratio]}_over_{edge}": 2.5 if (ratio, edge) == (0, 1) else 1.25
    for ratio, edge in CODE_EDGES
}
_SHARES = {f"{gas}_share": 1.25 for gas in FAULT_GASES} | {
    f"{FAULT_GASES[gas]}_in_triangle": 1.25 for gas in _TRIANGLE
}
FEATURE_SETS = {
    "gas-ratios": FeatureSet(gas_ratios, _LOG_RATIOS | _SHARES),
    "log-ratios": FeatureSet(log_ratios, _LOG_RATIOS),
    "raw-ratios": FeatureSet(raw_ratios, dict.fromkeys(RATIOS, 1.0)),
    "codes": FeatureSet(coded_ratios, {f"{ratio}_code": 1.0 for ratio in RATIOS}),
}
