"""A user's labelled file as cases to train or score on."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dgawatch.files import reader
from dgawatch.files.options import ReadOptions
from dgawatch.output import say
from models.errors import DgawatchError
from models.gases import FAULT_GASES
from models.learning.cases import Cases, duplicate_groups
from models.learning.features import Samples
from models.learning.training import usable_cases


def load_cases(path: Path, options: ReadOptions) -> Cases:
    """Return the complete rows. Without a group column, near copies are grouped here."""
    rows = reader.read_cases(path, options)
    samples, usable = complete_samples(path, rows)
    if rows.groups is None:
        groups = duplicate_groups(samples[usable])
    else:
        names = np.where(rows.groups == "", np.char.mod("line %d", rows.lines), rows.groups)
        groups = np.unique(names[usable], return_inverse=True)[1]
    return Cases(samples[usable], rows.labels[usable], groups)


def complete_samples(path: Path, rows: reader.Cases) -> tuple[Samples, NDArray[np.bool_]]:
    """Return every row's five gases or three ratios, and which rows have them all."""
    samples = rows.ratios if rows.gases is None else rows.gases[:, : len(FAULT_GASES)]
    assert samples is not None
    usable = samples.sum(axis=1) > 0
    needs = "the three ratios" if rows.gases is None else "H2, CH4, C2H6, C2H4 and C2H2"
    if not usable.any():
        raise DgawatchError(f"{path}: no row has {needs}. A fault type needs them all.")
    if not usable.all():
        say(
            f"{path}: left out {(~usable).sum():,} rows, the first on line "
            f"{rows.lines[~usable][0]}, that are all zero or lack one of {needs}."
        )
    return samples, usable


def training_cases(path: Path, options: ReadOptions, feature_set: str | None) -> Cases:
    """Return the cases that a model with these features can learn from."""
    cases = load_cases(path, options)
    usable = usable_cases(cases, feature_set)
    labels = (*cases.classes, "T1T2") if "T1T2" in usable.labels else cases.classes
    if copies := with_labels(path, cases.labels, labels).sum() - len(usable):
        say(f"{path}: left out {copies:,} rows that are copies of others.")
    return usable


def scored_cases(path: Path, cases: Cases, classes: tuple[str, ...]) -> Cases:
    """Return one case of each group that has one of these labels, saying what was left out."""
    labelled = cases.take(with_labels(path, cases.labels, classes))
    distinct = labelled.one_per_group()
    if copies := len(labelled) - len(distinct):
        say(f"{path}: left out {copies:,} rows that are copies of others.")
    return distinct


def with_labels(path: Path, labels: NDArray[np.str_], wanted: tuple[str, ...]) -> NDArray[np.bool_]:
    """Return which rows have one of the wanted labels, and tell the user about the others."""
    usable = np.isin(labels, wanted)
    others = ", ".join(map(repr, np.unique(labels[~usable])[:8].tolist()))
    if not usable.any():
        raise DgawatchError(f"{path} has the labels {others}. Use any of {', '.join(wanted)}.")
    if others:
        say(f"{path}: left out {(~usable).sum():,} rows labelled {others}.")
    return usable
