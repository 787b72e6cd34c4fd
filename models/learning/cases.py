"""Labelled cases, their groups of duplicates, and folds that keep each group together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from models.errors import DgawatchError
from models.gases import FAULTS
from models.learning.features import FLOORS_PPM, RATIO_RANGE, Samples, has_gases

NOT_ONE_FAULT = ("N", "T1T2", "DT")
COPY_TOLERANCE = 0.02


@dataclass(frozen=True)
class Cases:
    samples: Samples
    """Shape (cases, 5) for gases or (cases, 3) for ratios."""
    labels: NDArray[np.str_]
    groups: NDArray[np.intp]
    """Copies of one sample share a number."""
    inspected: NDArray[np.bool_] | None = None
    """Which labels an inspection confirmed, if any did."""

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: ArrayLike) -> Cases:
        rows = np.asarray(rows)
        inspected = None if self.inspected is None else self.inspected[rows]
        return Cases(self.samples[rows], self.labels[rows], self.groups[rows], inspected)

    def with_inspected(self, inspected: Cases) -> Cases:
        """Add cases that inspection confirmed. Each takes the place of its near copies here."""
        if has_gases(self.samples) != has_gases(inspected.samples):
            raise DgawatchError("One file has gases and the other ratios. Give both the same.")
        copies = duplicate_groups(np.vstack([self.samples, inspected.samples]))
        replaced = self.groups[np.isin(copies[: len(self)], copies[len(self) :])]
        kept = self.take(~np.isin(self.groups, replaced))
        return Cases(
            np.vstack([kept.samples, inspected.samples]),
            np.concatenate([kept.labels, inspected.labels]),
            np.concatenate([kept.groups, inspected.groups + self.groups.max() + 1]),
            np.repeat([False, True], [len(kept), len(inspected)]),
        )

    def one_per_group(self) -> Cases:
        """Keep each group's first row, so that a much-copied case counts once."""
        return self.take(np.sort(np.unique(self.groups, return_index=True)[1]))

    @property
    def classes(self) -> tuple[str, ...]:
        """`FAULTS` if the labels are dgawatch's own, otherwise whatever labels there are."""
        found = set(self.labels.tolist())
        return FAULTS if found <= {*FAULTS, *NOT_ONE_FAULT} else tuple(sorted(found))

    def learnable(self) -> Cases:
        """Drop healthy units, which limits judge, and labels that span two of `FAULTS`."""
        return self.take(np.isin(self.labels, self.classes))

    def teachable(self) -> Cases:
        """Return one learnable case of each group or, failing that, one labelled "T1 or T2"."""
        learnable = np.isin(self.labels, self.classes)
        either = (self.labels == "T1T2") & ~np.isin(self.groups, self.groups[learnable])
        return self.take(learnable | either).one_per_group()

    def label_indices(self, classes: tuple[str, ...]) -> NDArray[np.intp]:
        return (self.labels[:, None] == np.array(classes)).argmax(axis=1)


def grouped_folds(
    labels: ArrayLike, groups: ArrayLike, folds: int, seed: int = 0
) -> NDArray[np.intp]:
    """Return each row's fold. Groups stay whole, and are dealt out class by class."""
    _, firsts, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(firsts))
    order = shuffled[np.argsort(np.asarray(labels)[firsts[shuffled]], kind="stable")]
    return (np.argsort(order) % folds)[group_of_row]


def duplicate_groups(samples: Samples, episodes: ArrayLike | None = None) -> NDArray[np.intp]:
    """Give one number to rows whose values agree within about 2 %, or that share an episode."""
    logs = np.log(samples + (FLOORS_PPM[0] if has_gases(samples) else RATIO_RANGE[0]))
    # Merging rows that share a small cell first keeps thousands of copies from pairing up.
    cells, cell_of_row = np.unique(np.rint(2 * logs / COPY_TOLERANCE), axis=0, return_inverse=True)
    links = KDTree(cells).query_pairs(2, p=np.inf, output_type="ndarray")
    if episodes is not None:
        _, firsts, episode = np.unique(episodes, return_index=True, return_inverse=True)
        links = np.vstack([links, np.column_stack([cell_of_row, cell_of_row[firsts[episode]]])])
    graph = coo_array((np.ones(len(links)), links.T), shape=(len(cells), len(cells)))
    return connected_components(graph, directed=False)[1][cell_of_row].astype(np.intp)
