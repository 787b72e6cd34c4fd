"""Paper A's four-class ratio rule, and labels made from it."""

import numpy as np

from models.classical.zones import Zones, between, first_match
from models.learning.cases import Cases
from models.learning.features import Samples, raw_ratios

RULE_CLASSES = ("below 150 °C", "150 to 300 °C", "partial discharge", "arc")


def paper_a_rule(samples: Samples, *, third_ratio: bool = True) -> Zones:
    """Return one of `RULE_CLASSES`, or None where the rule has no answer."""
    r1, r2, r3 = raw_ratios(samples).T
    r3_low, r3_middle = ((r3 < 1), between(r3, 1, 3)) if third_ratio else (True, True)
    conditions = (
        (r1 < 0.1) & (r2 >= 0.1) & (r2 < 1) & r3_middle,
        (r1 < 0.1) & (r2 >= 1) & r3_low,
        (r1 < 0.1) & (r2 < 0.1) & r3_low,
        between(r1, 0.1, 3) & (r2 < 1),
    )
    return first_match(zip(RULE_CLASSES, conditions, strict=True))


def relabelled_by_rule(cases: Cases) -> Cases:
    """Label cases by the rule's first two ratios alone, as paper A's printed cases seem to be."""
    zones = paper_a_rule(cases.samples, third_ratio=False)
    labelled = Cases(cases.samples, zones.astype(np.str_), cases.groups)
    return labelled.take(np.flatnonzero(zones))
