"""Choose the cases and methods of a run, and refuse at once what could not finish."""

import numpy as np

from dgawatch.compare.methods import METHODS
from dgawatch.compare.paper_rule import relabelled_by_rule
from dgawatch.output import say
from models.errors import DgawatchError
from models.learning.cases import Cases
from models.learning.features import has_gases

MIN_GROUPS = 20
MAX_CASES = 5000
"""Tuning the papers' PNN takes time in proportion to the square of this."""


def chosen_cases(given: Cases, rule_labels: bool, feature_set: str) -> tuple[Cases, str]:
    """Return the cases that have one fault, and sentences that describe them."""
    cases = given.learnable()
    notes = []
    if left_out := len(given) - len(cases):
        notes.append(f"Left out: {left_out:,} labelled healthy or with more than one fault.")
    if rule_labels:
        faults, cases = len(cases), relabelled_by_rule(cases)
        notes.append(
            "The labels are made by paper A's rule on C2H2/C2H4 and CH4/H2, so these scores say "
            f"nothing about real faults; {faults - len(cases):,} cases fit none of its classes."
        )
    groups, classes = len(np.unique(cases.groups)), len(np.unique(cases.labels))
    found = f"{len(cases):,} cases in {groups:,} groups and {classes} classes."
    if groups < MIN_GROUPS or classes < 2:
        raise DgawatchError(
            f"Found {found} Give {MIN_GROUPS} distinct faults of 2 classes or more."
        )
    if len(cases) > MAX_CASES:
        raise DgawatchError(f"Found {found} Give a sample of at most {MAX_CASES:,}.")
    if feature_set == "gas-ratios" and not has_gases(cases.samples):
        raise DgawatchError("--features gas-ratios needs gases, not ratios. Use log-ratios.")
    return cases, " ".join([found, *notes])


def chosen_methods(lists: list[str] | None, cases: Cases) -> list[str]:
    """Return the methods in these comma-separated lists, in any letter case, or else all."""
    spellings = {name.lower(): name for name in METHODS}
    wanted = [name.strip() for name in ",".join(lists or METHODS).split(",")]
    if unknown := [name for name in wanted if name.lower() not in spellings]:
        raise DgawatchError(f"There is no method {unknown[0]!r}. Choose from {', '.join(METHODS)}.")
    methods = list(dict.fromkeys(spellings[name.lower()] for name in wanted))
    if "Duval" in methods and not has_gases(cases.samples):
        say("The Duval triangle is left out, because it needs gases and the file has ratios.")
        methods.remove("Duval")
    return methods
