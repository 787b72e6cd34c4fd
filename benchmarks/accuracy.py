"""The default design against a random forest and Duval's triangle, on the same held-out cases.

FILE is a labelled file with group and sources columns. Every fit tunes on its own training cases.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import parser, report
from dgawatch.files.labelled_file import load_cases
from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_cases
from models.learning.cases import Cases, grouped_folds
from models.learning.evaluation import is_right, score
from models.learning.features import FLOORS_PPM, gas_ratios
from models.learning.model import Diagnosis
from models.learning.training import fit
from models.learning.validation import classical_answers, diagnose_held_out, honesty

FOLDS = 5
FIRST_SHUFFLE = 200
"""The design was chosen on shuffles with small seeds, so those would flatter it."""
CLASSICAL = ("duval_triangle_1", "duval_pentagon_1", "iec_60599", "dl_t_722")


def source_options(description: str) -> ArgumentParser:
    options = parser(description)
    options.add_argument("file", type=Path, metavar="FILE")
    options.add_argument("--inspected", type=Path, metavar="FILE", help="as for `dgawatch train`")
    return options


def load_sources(
    options: ArgumentParser, arguments: Namespace
) -> tuple[Cases, dict[str, np.ndarray]]:
    """Return the cases, and for each source every case of which it holds a copy."""
    rows = read_cases(arguments.file, ReadOptions())
    if rows.gases is None or rows.groups is None or rows.sources is None:
        options.error("FILE needs the five gases, and group and sources columns.")
    groups = np.unique(rows.groups, return_inverse=True)[1]
    cases = Cases(rows.gases[:, :5], rows.labels, groups, np.zeros(len(groups), bool)).teachable()
    if arguments.inspected:
        cases = cases.with_inspected(load_cases(arguments.inspected, ReadOptions()).teachable())
    named = [set(sources.split(";")) for sources in rows.sources.tolist()]
    sources = {
        source: np.isin(cases.groups, groups[[source in names for names in named]])
        & ~cases.inspected
        for source in sorted(set().union(*named))
    }
    return cases, sources | ({"the inspected": cases.inspected} if arguments.inspected else {})


def usual_features(gases: np.ndarray) -> np.ndarray:
    """Three log ratios, five shares and the log total."""
    floored = gases + FLOORS_PPM
    total = floored.sum(axis=1, keepdims=True)
    return np.hstack([gas_ratios(gases)[:, :3], floored / total, np.log10(total)])


def compare(split: str, cases: Cases, held_out: list[np.ndarray], output: str) -> None:
    tested, diagnosis = diagnose_held_out(cases, held_out, fit)
    answers = {"dgawatch": np.array(cases.classes)[diagnosis.fault]}
    features, forest = usual_features(cases.samples), RandomForestClassifier(300, random_state=0)
    one_fault = np.isin(cases.labels, cases.classes)
    answers["forest"] = np.concatenate(
        [
            forest.fit(features[~m & one_fault], cases.labels[~m & one_fault]).predict(features[m])
            for m in held_out
        ]
    )
    classical = classical_answers(tested.samples)
    answers |= {method: classical[method] for method in CLASSICAL}
    # An inspector's "T1 or T2" is scored. Elsewhere that label is too often wrong to score on.
    parts = {"file": ~tested.inspected & np.isin(tested.labels, cases.classes)}
    for part, rows in (parts | {"inspected": tested.inspected}).items():
        distinct = len(set(tested.groups[rows]))
        for method, said in answers.items() if distinct else ():
            scores = score(tested.labels[rows], said[rows])
            right = is_right(tested.labels[rows], said[rows].astype(str))
            repeats = right.reshape(-1, distinct).sum(axis=1).tolist()
            figures = {"right": np.mean(repeats), "least": min(repeats), "most": max(repeats)}
            figures |= {k: getattr(scores, k) for k in ("accuracy", "family_accuracy", "macro_f1")}
            if method == "dgawatch":
                own = Diagnosis(*(column[rows] for column in diagnosis))
                figures |= asdict(honesty(tested.labels[rows], cases.classes, own))
            row = {"split": split, "scored_on": part, "method": method, "cases": distinct}
            report(row | {key: round(float(value), 4) for key, value in figures.items()}, output)


def main() -> None:
    options = source_options(__doc__)
    options.add_argument("--repeats", type=int, default=10, help="reshuffles of the five folds")
    arguments = options.parse_args()
    cases, sources = load_sources(options, arguments)
    strata = np.char.add(cases.labels, cases.inspected.astype(str))
    shuffles = [
        grouped_folds(strata, cases.groups, FOLDS, seed)
        for seed in FIRST_SHUFFLE + np.arange(arguments.repeats)
    ]
    folds = [fold_of_row == fold for fold_of_row in shuffles for fold in range(FOLDS)]
    compare("cross-validation", cases, folds, arguments.format)
    for source, held_out in sources.items():
        compare(f"without {source}", cases, [held_out], arguments.format)


if __name__ == "__main__":
    main()
