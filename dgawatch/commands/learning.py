"""Commands that train and score models on labelled files. They need no servers."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dgawatch.files.options import FileArgument, ReadOptions, reads_file
from dgawatch.output import Format, FormatOption, print_jsonl, say
from models.errors import DgawatchError

app = typer.Typer()


class Features(StrEnum):
    gas_ratios = "gas-ratios"
    log_ratios = "log-ratios"
    raw_ratios = "raw-ratios"
    codes = "codes"


class Optimiser(StrEnum):
    igwo = "igwo"
    igwo_printed = "igwo-printed"
    gwo = "gwo"
    pso = "pso"


FeaturesOption = Annotated[
    Features | None,
    typer.Option(
        help="gas-ratios is the default, or log-ratios for a file of ratios. raw-ratios and codes "
        "are the papers' plain networks, which hold the training rows.",
    ),
]
OptimiserOption = Annotated[Optimiser, typer.Option(help="What tunes the smoothing factors.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]


@app.command(epilog="Example: dgawatch train inspections.csv --output model.json")
@reads_file
def train(
    file: FileArgument,
    options: ReadOptions,
    destination: Annotated[
        Path, typer.Option("--output", metavar="FILE", help="Where to write the model.")
    ] = Path("model.json"),
    inspected: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="More cases, whose labels inspection confirmed. Each counts double.",
        ),
    ] = None,
    features: FeaturesOption = None,
    optimiser: OptimiserOption = Optimiser.igwo,
    seed: Seed = 0,
    output: FormatOption = Format.text,
) -> None:
    """Fit a model to a labelled file, for `evaluate`. The live model changes only by `retrain`."""
    from dgawatch.files.labelled_file import training_cases
    from models.learning.model import encode_model
    from models.learning.training import fit

    if destination.exists() and destination.suffix != ".json":
        raise DgawatchError(f"{destination} exists and is not a .json file. Choose another name.")
    feature_set = features and features.value
    cases = training_cases(file, options, feature_set)
    if inspected:
        cases = cases.with_inspected(training_cases(inspected, options, feature_set))
    model = fit(cases, feature_set=feature_set, optimiser=optimiser, seed=seed)
    destination.write_bytes(encode_model(model))
    factors = model.smoothing_factors()
    if output is Format.jsonl:
        summary = {"cases": len(cases), "classes": model.classes, "smoothing_factors": factors}
        print_jsonl([{"model": str(destination)} | summary])
    else:
        print(f"Wrote {destination}, trained on {len(cases):,} cases. Smoothing factors:")
        print(*(f"  {name:24}{sigma:.4f}" for name, sigma in factors.items()), sep="\n")


@app.command(epilog="Example: dgawatch evaluate inspections.csv")
@reads_file
def evaluate(
    file: FileArgument,
    options: ReadOptions,
    model_file: Annotated[
        Path | None,
        typer.Option("--model", metavar="FILE", help="Score this instead of the shipped model."),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(min=2, max=100, help="Cross-validate models trained on the file instead."),
    ] = None,
    features: FeaturesOption = None,
    optimiser: OptimiserOption = Optimiser.igwo,
    seed: Seed = 0,
    output: FormatOption = Format.text,
) -> None:
    """Score a model on a labelled file, beside the classical methods."""
    from functools import partial

    from dgawatch.files.labelled_file import load_cases, scored_cases
    from dgawatch.terminal.evaluation_output import print_evaluation
    from models.learning.cases import grouped_folds
    from models.learning.model import decode_model, default_model
    from models.learning.training import fit
    from models.learning.validation import diagnose_held_out

    if model_file and folds:
        raise DgawatchError("Give --model or --folds, not both: --folds trains its own models.")
    if not folds and (features or optimiser is not Optimiser.igwo):
        raise DgawatchError("--features and --optimiser choose how to train, so add --folds 5.")
    cases = load_cases(file, options)
    if folds:
        classes = cases.classes
        cases = scored_cases(file, cases, classes)
        say(f"Training {folds} models...")
        fold_of_row = grouped_folds(cases.labels, cases.groups, folds, seed)
        train = partial(
            fit, feature_set=features and features.value, optimiser=optimiser, seed=seed
        )
        held_out = (fold_of_row == fold for fold in set(fold_of_row.tolist()))
        cases, diagnosis = diagnose_held_out(cases, held_out, train)
    else:
        model = default_model()
        if model_file:
            model = decode_model(model_file.read_bytes(), str(model_file))
        else:
            say(
                "The shipped model learned from the IEC TC 10 faults and three public sets. If "
                "this file holds any of their cases, the score flatters it."
            )
        classes = model.classes
        cases = scored_cases(file, cases, (*classes, "T1T2") if "T1" in classes else classes)
        diagnosis = model.diagnose(cases.samples)
    print_evaluation(cases, classes, diagnosis, output)
