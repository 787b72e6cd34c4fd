"""How often retraining accepts right findings and refuses corrupted ones, and what each does.

Each source in FILE plays a site: the model is trained without it, findings are drawn from half of
its cases, and the model that ends up live is scored on the other half.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.accuracy import load_sources, source_options
from benchmarks.harness import report
from models.gases import C2H2, C2H4, C2H6, FAULTS
from models.learning.cases import Cases
from models.learning.model import Model
from models.learning.promotion import count_right, retrain
from models.learning.training import fit

FIRST_DRAW = 2000
"""The checks were set on draws with small seeds, so those would flatter them."""
SMALL_BATCH, LEAST_LARGE_BATCH = 30, 100

Treatment = Callable[[Cases, np.random.Generator], Cases]


def renamed(**names: str) -> Treatment:
    return lambda cases, _: replace(
        cases, labels=np.array([names.get(label, label) for label in cases.labels.tolist()])
    )


def exchanged(one: int, other: int) -> Treatment:
    columns = np.arange(5)
    columns[[one, other]] = other, one
    return lambda cases, _: replace(cases, samples=cases.samples[:, columns])


def guessed(share: float) -> Treatment:
    def treat(cases: Cases, rng: np.random.Generator) -> Cases:
        guesses = rng.choice(FAULTS, len(cases))
        return replace(
            cases, labels=np.where(rng.random(len(cases)) < share, guesses, cases.labels)
        )

    return treat


def in_newest_half(treatment: Treatment) -> Treatment:
    def treat(cases: Cases, rng: np.random.Generator) -> Cases:
        newest = np.arange(len(cases)) >= len(cases) // 2
        return replace(cases, labels=np.where(newest, treatment(cases, rng).labels, cases.labels))

    return treat


CORRUPTIONS: dict[str, Treatment] = {
    "shuffled": lambda cases, rng: replace(cases, labels=rng.permutation(cases.labels)),
    "30 % guessed": guessed(0.3),
    "D2 as PD": renamed(D2="PD"),
    "T3 as T2": renamed(T3="T2"),
    "D1 and D2 swapped": renamed(D1="D2", D2="D1"),
    "T1 and T2 swapped": renamed(T1="T2", T2="T1"),
    "D1 and D2 swapped in the newest half": in_newest_half(renamed(D1="D2", D2="D1")),
    "C2H6 and C2H4 exchanged": exchanged(C2H6, C2H4),
    "C2H6 and C2H2 exchanged": exchanged(C2H6, C2H2),
}
RIGHT, RIGHT_AGAIN = "right", "right, after retraining on half of them"


def trial(shipped: Model, site: Cases, name: str, large: bool, seed: int) -> tuple[float, float]:
    """Return how much of the tuned change went live, and its gain on the site's other cases."""
    rng = np.random.default_rng(seed)
    findings, unseen = map(site.take, np.array_split(rng.permutation(len(site)), 2))
    findings = findings if large else findings.take(np.arange(SMALL_BATCH))
    if name in CORRUPTIONS:
        findings = CORRUPTIONS[name](findings, rng)

    def live_after(live: Model, recorded: Cases) -> tuple[Model, float]:
        verdict = retrain(shipped, live, recorded)
        if verdict.outcome == "promoted" and verdict.candidate and verdict.strength:
            return verdict.candidate, verdict.strength
        return live, 0

    before = shipped
    if name == RIGHT_AGAIN:
        before, _ = live_after(shipped, findings.take(np.arange(len(findings) // 2)))
    after, strength = live_after(before, findings)
    return strength, (count_right(after, unseen) - count_right(before, unseen)) / len(unseen)


def main() -> None:
    options = source_options(__doc__)
    options.add_argument("--draws", type=int, default=20, help="batches from each site")
    options.add_argument("--first-draw", type=int, default=FIRST_DRAW, help="its seed")
    arguments = options.parse_args()
    cases, sources = load_sources(options, arguments)
    sites = [
        (fit(cases.take(~rows)), site)
        for rows in sources.values()
        if len(site := cases.take(rows).learnable()) >= 2 * LEAST_LARGE_BATCH
    ]
    if not sites:
        options.error(f"FILE needs a source with {2 * LEAST_LARGE_BATCH} cases.")
    seeds = range(arguments.first_draw, arguments.first_draw + arguments.draws)

    def summarise(name: str, large: bool, trials: list[tuple[float, float]]) -> None:
        strengths, gains = np.array(trials).T
        row = {"batch": "large" if large else "small", "findings": name, "batches": len(trials)}
        row |= {"promoted": int((strengths > 0).sum()), "whole": int((strengths == 1).sum())}
        row |= {"gain": round(float(gains.mean()), 4), "worst_gain": round(float(gains.min()), 4)}
        report(row, arguments.format)

    for large in (True, False):
        corrupted = []
        for name in (RIGHT, RIGHT_AGAIN, *CORRUPTIONS):
            trials = [trial(*site, name, large, seed) for site in sites for seed in seeds]
            summarise(name, large, trials)
            corrupted += trials if name in CORRUPTIONS else []
        summarise("all corrupted", large, corrupted)


if __name__ == "__main__":
    main()
