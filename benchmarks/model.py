"""The speed of prediction and of IGWO against the usual libraries, and of a large retraining.

FILE is a labelled file of gases. Times are CPU seconds unless they are named otherwise.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mealpy import GWO, FloatVar
from scipy.spatial.distance import cdist
from sklearn.neighbors import KernelDensity

from benchmarks.harness import parser, report, throwaway_stack
from dgawatch.files.labelled_file import load_cases
from dgawatch.files.options import ReadOptions
from dgawatch.settings import child_environment
from models.channels import MAX_PPM
from models.gases import FAULT_GASES, FAULTS
from models.learning.cases import Cases
from models.learning.features import FEATURE_SETS, gas_ratios
from models.learning.fitness import LeaveOutError
from models.learning.model import default_model
from models.learning.optimisers import igwo
from models.learning.pnn import Pnn, class_votes
from models.learning.training import PAPER_SIGMA_RANGE

WOLVES = 10
SITE_CASES = 20_000


def timed(action: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    start = time.process_time()
    results = [action() for _ in range(repeats)]
    return (time.process_time() - start) / repeats, results[-1]


def scattered(cases: Cases, count: int) -> Cases:
    """Return new cases like these, with each gas moved by about 15 % and any amount of gas."""
    rng = np.random.default_rng(0)
    drawn = cases.take(rng.integers(len(cases), size=count))
    factors = rng.lognormal(0, 0.15, drawn.samples.shape) * rng.lognormal(0, 0.5, (count, 1))
    return Cases((drawn.samples * factors).clip(max=MAX_PPM), drawn.labels, np.arange(count))


def prediction(cases: Cases, output: str) -> None:
    """KernelDensity has no Student kernel, so only the Gaussian network's answers can agree."""
    model = default_model()
    votes = class_votes(cases.label_indices(FAULTS), len(FAULTS), mean=False)
    gaussian = Pnn(gas_ratios(cases.samples), votes, model.network.sigma)
    for name, network in (("shipped", model.network), ("gaussian", gaussian)):
        theirs = _kernel_densities(network)
        for rows in (1, 1000, 20_000):
            features, repeats = gas_ratios(scattered(cases, rows).samples), max(1, 200 // rows)
            network.probabilities(features)
            our_seconds, ours = timed(partial(network.probabilities, features), 20 * repeats)
            their_seconds, scores = timed(partial(theirs, features), repeats)
            row = {"benchmark": "prediction", "network": name, "patterns": len(network.votes)}
            row |= {"rows": rows, "rows_per_second": round(rows / our_seconds)}
            row["times_kernel_density"] = round(their_seconds / our_seconds, 1)
            if network is gaussian:
                row["same_answers"] = float((ours.argmax(axis=1) == scores.argmax(axis=1)).mean())
            report(row, output)
    for rows in (1, 1000, 20_000):
        seconds, _ = timed(partial(model.diagnose, scattered(cases, rows).samples), 50)
        row = {"benchmark": "whole diagnosis", "rows": rows}
        report(row | {"rows_per_second": round(rows / seconds)}, output)


def _kernel_densities(network: Pnn) -> Callable[[np.ndarray], np.ndarray]:
    densities = [
        KernelDensity(bandwidth=0.5**0.5).fit(
            network.patterns[votes > 0] / network.sigma, sample_weight=votes[votes > 0]
        )
        for votes in network.votes.T
    ]
    priors = np.log(network.votes.sum(axis=0))
    return lambda features: (
        priors + np.column_stack([d.score_samples(features / network.sigma) for d in densities])
    )


def tuning(cases: Cases, feature_set: str, seeds: int, output: str) -> None:
    """Both sides minimise the same leave-one-out error, and one function scores both results."""
    features = FEATURE_SETS[feature_set].compute(cases.samples)
    labels = cases.label_indices(FAULTS)
    targets = np.eye(len(FAULTS))[labels]
    lower, upper = np.outer(PAPER_SIGMA_RANGE, np.ones(features.shape[1]))

    def plain_error(sigma: np.ndarray) -> float:
        squares = cdist(features / sigma, features / sigma, "sqeuclidean")
        np.fill_diagonal(squares, np.inf)
        scores = np.exp(squares.min(axis=1, keepdims=True) - squares) @ targets
        return float(np.square(scores / scores.sum(axis=1, keepdims=True) - targets).mean())

    def our_search(seed: int) -> Any:
        return igwo(LeaveOutError(features, labels, cases.groups), lower, upper, seed=seed)

    problem = {"obj_func": plain_error, "bounds": FloatVar(lower, upper), "log_to": None}
    runs = []
    for seed in range(seeds):
        our_seconds, ours = timed(partial(our_search, seed))
        optimiser = GWO.IGWO(epoch=ours.evaluations // WOLVES - 1, pop_size=WOLVES)
        their_seconds, theirs = timed(partial(optimiser.solve, problem, seed=seed))
        runs.append((our_seconds, their_seconds, *map(plain_error, (ours.best, theirs.solution))))
    our_seconds, their_seconds, our_error, their_error = np.mean(runs, axis=0).tolist()
    row = {"benchmark": "igwo", "features": feature_set, "evaluations": ours.evaluations}
    row |= {"seconds": round(our_seconds, 2), "times_mealpy": round(their_seconds / our_seconds, 1)}
    report(row | {"error": round(our_error, 6), "mealpy_error": round(their_error, 6)}, output)


def retraining(cases: Cases, output: str) -> None:
    site = scattered(cases, SITE_CASES)
    with throwaway_stack() as stack, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "findings.csv"
        table = np.column_stack([site.samples.round(2).astype(str), site.labels])
        header = ",".join((*FAULT_GASES, "label"))
        np.savetxt(path, table, "%s", ",", header=header, comments="")
        for arguments in (["label", str(path)], ["retrain"]):
            start, command = time.monotonic(), [sys.executable, "-m", "dgawatch", *arguments]
            with subprocess.Popen(
                command, env=child_environment(stack.settings), stdout=subprocess.PIPE, text=True
            ) as process:
                _, status, usage = os.wait4(process.pid, 0)
                said = process.communicate()[0].strip()
            if status:
                sys.exit(f"dgawatch {arguments[0]} failed.")
            row = {"benchmark": arguments[0], "cases": SITE_CASES}
            row["wall_seconds"] = round(time.monotonic() - start, 1)
            report(row | {"peak_mb": usage.ru_maxrss // 1024, "said": said}, output)


def main() -> None:
    parts = ("prediction", "igwo", "retraining")
    options = parser(__doc__)
    options.add_argument("file", type=Path, metavar="FILE")
    options.add_argument("--only", choices=parts)
    options.add_argument("--seeds", type=int, default=3, help="IGWO runs on each side")
    arguments = options.parse_args()
    cases = load_cases(arguments.file, ReadOptions()).learnable().one_per_group()
    if arguments.only in (None, "retraining"):  # First, as a child inherits this process's peak.
        retraining(cases, arguments.format)
    if arguments.only in (None, "prediction"):
        prediction(cases, arguments.format)
    if arguments.only in (None, "igwo"):
        for feature_set in ("raw-ratios", "gas-ratios"):
            tuning(cases, feature_set, arguments.seeds, arguments.format)


if __name__ == "__main__":
    main()
