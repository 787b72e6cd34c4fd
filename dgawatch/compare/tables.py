"""The results as tables of text, for the terminal and the report alike."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from dgawatch.compare.running import Result

SHOWN_ITERATIONS = (9, 25, 50)
"""Where paper A says IGWO has converged, where it has spent the others' budget, and the end."""


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def sections(results: Sequence[Result]) -> Iterator[tuple[str, list[Result]]]:
    """Yield the title and results of each experiment, and of each number of folds."""
    for (experiment, folds), group in groupby(results, lambda r: (r.experiment, r.folds)):
        members = list(group)
        title = {
            "split": "Paper A's train and test split",
            "folds": f"{folds}-fold cross-validation",
            "sizes": "Paper B's training sizes",
            "spread": f"Paper B's spreads, with {members[0].training_cases} training cases",
        }[experiment]
        yield f"{title}, on {members[0].features}", members


def tables(results: list[Result]) -> list[Table]:
    """Return the tables of one section."""
    if results[0].experiment == "sizes":
        return [
            _by_size("Accuracy %", results, _accuracy),
            _by_size("CPU seconds for one fit", results, lambda result: f"{result.seconds:.4f}"),
            *_gains(results),
        ]
    if results[0].experiment == "spread":
        rows = [[f"{result.spread}", _accuracy(result)] for result in results]
        return [Table("The plain PNN", ["Spread", "Accuracy %"], rows)]
    ranked = sorted(results, key=lambda result: -result.accuracy)
    return [_scores(ranked), _per_class(ranked), *_searches(results)]


def _scores(results: list[Result]) -> Table:
    header = ["Method", "Accuracy %", "Macro-F1", "MSE", "CPU s"]
    rows = [
        [
            result.method,
            _accuracy(result),
            f"{result.macro_f1:.3f}",
            f"{result.mse:.4f}",
            f"{result.seconds:.2f}",
        ]
        for result in results
    ]
    return Table("Scores, best first", header, rows)


def _per_class(results: list[Result]) -> Table:
    rows = [
        [result.method, *map(_percent, [*result.per_class.values(), result.mean_per_class])]
        for result in results
    ]
    return Table("Accuracy % for each class", ["Method", *results[0].per_class, "Mean"], rows)


def _searches(results: list[Result]) -> list[Table]:
    rows = [
        [
            result.method,
            f"{result.evaluations:,}",
            *(f"{result.fitness_curve[iteration - 1]:.5f}" for iteration in SHOWN_ITERATIONS),
            f"{result.converged_at:.0f}",
        ]
        for result in results
        if result.fitness_curve
    ]
    header = ["Method", "Evaluations", *(f"After {n}" for n in SHOWN_ITERATIONS), "Converged"]
    return [Table("Searches: fitness by iteration, lower is better", header, rows)] if rows else []


def _by_size(title: str, results: list[Result], cell: Callable[[Result], str]) -> Table:
    rows = [
        [f"{size}", *map(cell, group)]
        for size, group in groupby(results, lambda result: result.training_cases)
    ]
    return Table(title, ["Cases", *dict.fromkeys(result.method for result in results)], rows)


def _gains(results: list[Result]) -> list[Table]:
    tuned = {r.training_cases: r.accuracy for r in results if r.method == "PSO-PNN"}
    rivals = [result for result in results if result.method in ("PNN", "BP")]
    if not tuned or not rivals:
        return []

    def gain(rival: Result) -> str:
        return f"{100 * (tuned[rival.training_cases] - rival.accuracy):+.1f}"

    return [_by_size("PSO-PNN's gain in points (claimed: 5 over PNN, 10 over BP)", rivals, gain)]


def _accuracy(result: Result) -> str:
    spread = "" if result.accuracy_sd is None else f" ± {_percent(result.accuracy_sd)}"
    return _percent(result.accuracy) + spread


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"
