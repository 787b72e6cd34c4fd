"""Run a plan on every core, and score it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

from dgawatch.compare.experiments import Rows, Setting
from dgawatch.compare.methods import METHODS, RULES, Task
from models.learning.cases import Cases
from models.learning.evaluation import score
from models.learning.optimisers import Vector

SETTLED = 1.001
"""A search has converged once it is within this factor of its final fitness."""


@dataclass(frozen=True)
class Result:
    """One method at one setting: each seed's test cases are pooled, then seeds are averaged."""

    method: str
    experiment: str
    folds: int | None
    training_cases: int | None
    spread: float | None
    features: str
    labels: str
    seeds: int
    accuracy: float
    accuracy_sd: float | None
    mean_per_class: float
    per_class: dict[str, float]
    macro_f1: float
    mse: float
    seconds: float
    """CPU time to fit once and answer the test cases."""
    evaluations: int
    converged_at: float | None
    fitness_curve: list[float]
    confusion: dict[str, dict[str, int]]
    """Summed over the seeds."""


class Trial(NamedTuple):
    outputs: Vector
    seconds: float
    evaluations: int
    curve: list[float]


def run(
    plan: Sequence[tuple[Setting, str]], cases: Cases, labels: str, seeds: range, jobs: int
) -> list[Result]:
    """`labels` says where the labels came from, so that every result carries it."""
    divisions = {
        setting: {seed: setting.divisions(cases, seed) for seed in seeds}
        for setting in {setting for setting, _ in plan}
    }
    classes = cases.classes
    work = [
        (setting, method, seed, training, test)
        for setting, method in plan
        for seed in seeds
        for training, test in divisions[setting][seed]
    ]
    trials = Parallel(jobs, return_as="generator")(
        delayed(_trial)(
            method,
            Task(
                cases.take(training),
                cases.samples[test],
                classes,
                setting.feature_set,
                seed,
                setting.spread,
            ),
        )
        for setting, method, seed, training, test in work
    )
    finished: dict[tuple[Setting, str], dict[int, list[tuple[Rows, Trial]]]] = {}
    console = Console(stderr=True)
    shown = track(trials, "Fitting", len(work), console=console, disable=not console.is_terminal)
    for (setting, method, seed, _, test), trial in zip(work, shown, strict=True):
        finished.setdefault((setting, method), {}).setdefault(seed, []).append((test, trial))
    return [
        _result(*key, cases, labels, list(by_seed.values())) for key, by_seed in finished.items()
    ]


def _trial(method: str, task: Task) -> Trial:
    start = time.process_time()
    if len(set(task.labels)) == 1 and method not in RULES:
        # scikit-learn refuses a single class, and there is nothing to learn but its name.
        return Trial(np.eye(len(task.classes))[[task.labels[0]] * len(task.test)], 0, 0, [])
    outputs, search = METHODS[method](task)
    evaluations, curve = (search.evaluations, search.curve) if search else (0, [])
    return Trial(outputs.astype(float), time.process_time() - start, evaluations, curve)


def _result(
    setting: Setting, method: str, cases: Cases, labels: str, seeds: list[list[tuple[Rows, Trial]]]
) -> Result:
    classes = np.array(cases.classes, object)
    truths, answers, errors = [], [], []
    for rounds in seeds:
        truths.append(cases.labels[np.concatenate([test for test, _ in rounds])])
        outputs = np.concatenate([trial.outputs for _, trial in rounds])
        answers.append(
            np.where(outputs.any(axis=1), classes[outputs.argmax(axis=1)], np.array(None))
        )
        errors.append(np.square(outputs - (truths[-1][:, None] == classes)).mean())
    scores = list(map(score, truths, answers, strict=True))
    pooled = score(np.concatenate(truths), np.concatenate(answers))
    accuracies = [scored.accuracy for scored in scores]
    trials = [trial for rounds in seeds for _, trial in rounds]
    curves = np.array([trial.curve for trial in trials if trial.curve])
    searched = len(curves) > 0
    return Result(
        method=method,
        experiment=setting.experiment,
        folds=setting.folds,
        training_cases=setting.training_cases,
        spread=setting.spread if method == "PNN" else None,
        features=setting.feature_set,
        labels=labels,
        seeds=len(seeds),
        accuracy=float(np.mean(accuracies)),
        accuracy_sd=float(np.std(accuracies, ddof=1)) if len(seeds) > 1 else None,
        mean_per_class=float(np.mean(list(pooled.recall.values()))),
        per_class=pooled.recall,
        macro_f1=float(np.mean([scored.macro_f1 for scored in scores])),
        mse=float(np.mean(errors)),
        seconds=float(np.mean([trial.seconds for trial in trials])),
        evaluations=max(trial.evaluations for trial in trials),
        converged_at=_converged_at(curves) if searched else None,
        fitness_curve=curves.mean(axis=0).tolist() if searched else [],
        confusion=pooled.confusion,
    )


def _converged_at(curves: Vector) -> float:
    return float(np.median((curves <= SETTLED * curves[:, -1:]).argmax(axis=1) + 1))
