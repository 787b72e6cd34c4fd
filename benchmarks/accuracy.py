"""The default design against a random forest and Duval's triangle, on the same held-out cases.

FILE is a labelled file with group and sources columns. Every fit tunes on its own training cases.
Each source then plays a site that records findings, rightly or wrongly, and retrains.
"""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import parser, report
from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_cases
from models.classical.triangles import triangle_1
from models.learning.cases import Cases, grouped_folds
from models.learning.evaluation import score
from models.learning.features import FLOORS_PPM, gas_ratios
from models.learning.promotion import count_right, retrain
from models.learning.training import fit
from models.learning.validation import diagnose_held_out, honesty

FOLDS = 5
FIRST_SHUFFLE = 100
"""The design was chosen on shuffles with small seeds, so those would flatter it."""
SITE_DRAWS = 5
LABELLINGS = {
    "right": lambda labels, rng: labels,
    "shuffled": lambda labels, rng: rng.permutation(labels),
    "D2 as PD": lambda labels, rng: np.where(labels == "D2", "PD", labels),
    "D1 and D2 swapped": lambda labels, rng: np.select(
        [labels == "D1", labels == "D2"], ["D2", "D1"], labels
    ),
}


def usual_features(gases: np.ndarray) -> np.ndarray:
    """Three log ratios, five shares and the log total."""
    floored = gases + FLOORS_PPM
    total = floored.sum(axis=1, keepdims=True)
    return np.hstack([gas_ratios(gases)[:, :3], floored / total, np.log10(total)])


def compare(split: str, cases: Cases, held_out: list[np.ndarray], output: str) -> None:
    tested, diagnosis = diagnose_held_out(cases, held_out, fit)
    answers = {"dgawatch": np.array(cases.classes)[diagnosis.fault]}
    for name, compute in (("forest", usual_features), ("forest, our inputs", gas_ratios)):
        features, forest = compute(cases.samples), RandomForestClassifier(300, random_state=0)
        answers[name] = np.concatenate(
            [forest.fit(features[~m], cases.labels[~m]).predict(features[m]) for m in held_out]
        )
    answers["duval triangle 1"] = triangle_1(tested.samples)
    for method, said in answers.items():
        scores = score(tested.labels, said)
        figures = {key: getattr(scores, key) for key in ("accuracy", "family_accuracy", "macro_f1")}
        if method == "dgawatch":
            figures |= asdict(honesty(tested.labels, cases.classes, diagnosis))
        rounded = {key: round(value, 4) for key, value in figures.items()}
        report({"split": split, "method": method, "cases": scores.cases} | rounded, output)


def retrain_at_site(source: str, others: Cases, site: Cases, output: str) -> None:
    """Record some of half the site's cases, and score the live model on the other half."""
    shipped = fit(others)
    for treatment, relabel in LABELLINGS.items():
        for count in (30, len(site) // 2):
            gains, promoted = [], 0
            for seed in range(SITE_DRAWS):
                rng = np.random.default_rng(seed)
                recorded, unseen = map(site.take, np.array_split(rng.permutation(len(site)), 2))
                findings = replace(recorded, labels=relabel(recorded.labels, rng))
                verdict = retrain(shipped, shipped, findings.take(np.arange(count)))
                live = verdict.candidate if verdict.outcome == "promoted" else shipped
                promoted += live is not shipped
                gains.append(
                    (count_right(live, unseen) - count_right(shipped, unseen)) / len(unseen)
                )
            row = {"site": source, "labels": treatment, "findings": count}
            row |= {"promoted": f"{promoted}/{SITE_DRAWS}", "gain": round(np.mean(gains), 4)}
            report(row | {"worst_gain": round(min(gains), 4)}, output)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("file", type=Path, metavar="FILE")
    options.add_argument("--repeats", type=int, default=10, help="reshuffles of the five folds")
    arguments = options.parse_args()
    rows = read_cases(arguments.file, ReadOptions())
    if rows.gases is None or rows.groups is None or rows.sources is None:
        options.error("FILE needs the five gases, and group and sources columns.")
    groups = np.unique(rows.groups, return_inverse=True)[1]
    cases = Cases(rows.gases[:, :5], rows.labels, groups).learnable().one_per_group()

    shuffles = [
        grouped_folds(cases.labels, cases.groups, FOLDS, seed)
        for seed in FIRST_SHUFFLE + np.arange(arguments.repeats)
    ]
    folds = [fold_of_row == fold for fold_of_row in shuffles for fold in range(FOLDS)]
    compare("cross-validation", cases, folds, arguments.format)

    # A source is left out with every case of which it holds a copy.
    named = [set(sources.split(";")) for sources in rows.sources.tolist()]
    for source in sorted(set().union(*named)):
        held_out = np.isin(cases.groups, groups[[source in names for names in named]])
        compare(f"without {source}", cases, [held_out], arguments.format)
        retrain_at_site(source, cases.take(~held_out), cases.take(held_out), arguments.format)


if __name__ == "__main__":
    main()
