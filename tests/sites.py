"""Invented labelled cases, for the tests of training and retraining."""

import numpy as np

from models.gases import FAULT_GASES
from models.learning.cases import Cases

# H2, CH4, C2H6, C2H4 and C2H2, well inside each fault's IEC 60599 ratio limits.
TYPICAL = {
    "PD": (900, 40, 12, 1, 0),
    "D1": (120, 25, 6, 14, 90),
    "D2": (300, 90, 12, 130, 150),
    "T1": (40, 110, 140, 30, 0),
    "T2": (50, 170, 70, 125, 0),
    "T3": (80, 260, 70, 600, 6),
}
# The shipped model calls these gases T1, and this site's inspections keep finding T2.
PECULIAR_SITE = TYPICAL | {"T2": (10, 110, 140, 112, 0)}


def invented_cases(count, seed=0, centres=TYPICAL, noise=0.1):
    """Return cases of each fault in turn, with every gas and the whole amount varied."""
    rng = np.random.default_rng(seed)
    labels = np.resize(list(centres), count)
    factors = rng.lognormal(0, noise, (count, 5)) * rng.lognormal(0, 0.5, (count, 1))
    gases = np.array([centres[label] for label in labels]).reshape(-1, 5) * factors
    return Cases(gases.round(2), labels, np.arange(count))


def accuracy(model, cases):
    return (np.array(model.classes)[model.diagnose(cases.samples).fault] == cases.labels).mean()


def write_cases(path, cases, columns=FAULT_GASES):
    rows = np.column_stack([cases.samples.astype(str), cases.labels])
    np.savetxt(path, rows, "%s", ",", header=",".join((*columns, "label")), comments="")
    return path
