"""Scores for any method's answers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.gases import FAULTS

NO_ANSWER = "none"
FAMILIES = dict.fromkeys(("D1", "D2", "arcing"), "discharge") | dict.fromkeys(
    ("T1", "T2", "T1T2", "T3"), "thermal"
)
Z_95 = 1.96


@dataclass(frozen=True)
class Scores:
    cases: int
    accuracy: float
    interval: tuple[float, float]
    """Wilson's 95 % interval for the accuracy."""
    family_accuracy: float
    """Taking D1 and D2 as one class, and T1, T2 and T3 as another."""
    macro_f1: float
    recall: dict[str, float]
    confusion: dict[str, dict[str, int]]
    """For each true label, how often each answer was given."""


def is_right(labels: NDArray[np.str_], answers: NDArray[np.str_]) -> NDArray[np.bool_]:
    """T1 and T2 are both right for a label that does not tell them apart."""
    return (labels == answers) | ((labels == "T1T2") & np.isin(answers, ("T1", "T2")))


def score(labels: ArrayLike, answers: ArrayLike) -> Scores:
    """Compare class names. None is a wrong answer."""
    truth = np.asarray(labels).astype(str)
    said = np.array([answer or NO_ANSWER for answer in np.asarray(answers).tolist()])
    right = is_right(truth, said)
    said = np.where(right, truth, said)
    classes, given = _in_order(truth), _in_order(np.concatenate([truth, said]))
    confusion = {
        label: {answer: int((said[truth == label] == answer).sum()) for answer in given}
        for label in classes
    }
    f1 = [2 * confusion[c][c] / ((truth == c).sum() + (said == c).sum()) for c in classes]
    return Scores(
        cases=len(truth),
        accuracy=float(right.mean()),
        interval=wilson_interval(int(right.sum()), len(truth)),
        family_accuracy=float((_families(truth) == _families(said)).mean()),
        macro_f1=float(np.mean(f1)),
        recall={label: float(right[truth == label].mean()) for label in classes},
        confusion=confusion,
    )


def wilson_interval(right: int, count: int) -> tuple[float, float]:
    centre = right + Z_95**2 / 2
    half = Z_95 * (right * (count - right) / count + Z_95**2 / 4) ** 0.5
    return max(0, (centre - half) / (count + Z_95**2)), min(1, (centre + half) / (count + Z_95**2))


def calibration_error(confidence: NDArray[np.floating], right: NDArray[np.bool_]) -> float:
    """Return the expected calibration error of the likeliest class, over ten equal-width bins."""
    bins = np.minimum(10 * confidence, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def squared_error(chances: NDArray[np.floating], right: NDArray[np.bool_]) -> NDArray[np.floating]:
    """Return each row's Brier score, taking the classes that its label allows as one."""
    wrong = chances * ~right
    return np.square(wrong.sum(axis=1)) + np.square(wrong).sum(axis=1)


def _families(names: NDArray[np.str_]) -> NDArray[np.str_]:
    return np.array([FAMILIES.get(name, name) for name in names.tolist()])


def _in_order(names: NDArray[np.str_]) -> list[str]:
    rank = {name: place for place, name in enumerate((*FAULTS[:5], "T1T2", "T3"))}
    return sorted(set(names.tolist()), key=lambda name: (rank.get(name, len(rank)), name))
