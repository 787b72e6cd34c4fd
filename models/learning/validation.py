"""How good a model is on cases that it has not seen, beside the classical methods."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.classical.opinions import SUBTYPE_METHODS, second_opinions
from models.classical.ratio_methods import dl_t_722, iec_60599, rogers
from models.classical.zones import Zones
from models.learning.cases import Cases
from models.learning.evaluation import calibration_error, is_right
from models.learning.features import Samples, has_gases
from models.learning.model import Diagnosis, Model


@dataclass(frozen=True)
class Honesty:
    """Whether a model's confidence can be taken at its word."""

    calibration_error: float
    coverage: float
    """How often the plausible set holds the true class."""
    plausible_classes: float
    unfamiliar: float


def diagnose_held_out(
    cases: Cases, held_out: Iterable[NDArray[np.bool_]], train: Callable[[Cases], Model]
) -> tuple[Cases, Diagnosis]:
    """Diagnose each set of rows with a model trained, tuning and all, on the other rows."""
    rows, parts = [], []
    for mask in held_out:
        model = train(cases.take(~mask))
        diagnosis = model.diagnose(cases.samples[mask])
        # A rare class may be absent from the training rows, which shifts the model's columns.
        columns = np.array(model.classes)[:, None] == np.array(cases.classes)
        fault = columns.argmax(axis=1)[diagnosis.fault]
        chances, plausible = diagnosis.probabilities @ columns, diagnosis.plausible @ columns
        parts.append((fault, chances, plausible, diagnosis.unfamiliar))
        rows.append(np.flatnonzero(mask))
    joined = (np.concatenate(column) for column in zip(*parts, strict=True))
    return cases.take(np.concatenate(rows)), Diagnosis(*joined)


def honesty(labels: NDArray[np.str_], classes: tuple[str, ...], diagnosis: Diagnosis) -> Honesty:
    true = is_right(labels[:, None], np.array(classes))
    right = true[np.arange(len(labels)), diagnosis.fault]
    return Honesty(
        calibration_error(diagnosis.probabilities.max(axis=1), right),
        float((true & diagnosis.plausible).any(axis=1).mean()),
        float(diagnosis.plausible.sum(axis=1).mean()),
        float(diagnosis.unfamiliar.mean()),
    )


def classical_answers(samples: Samples) -> dict[str, Zones]:
    """Return the answers of the methods that name a main fault and can work from these samples."""
    if not has_gases(samples):
        return {method.__name__: method(samples) for method in (iec_60599, rogers, dl_t_722)}
    with_carbon_oxides = np.pad(samples, ((0, 0), (0, 4)), constant_values=np.nan)
    opinions = second_opinions(with_carbon_oxides)
    return {name: zones for name, zones in opinions.items() if name not in SUBTYPE_METHODS}
