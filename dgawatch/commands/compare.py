"""Rerun the papers' experiments on a labelled file."""

from importlib.util import find_spec
from typing import Annotated, Literal

import typer

from dgawatch.files.options import FileArgument, ReadOptions, ReportOption, reads_file
from dgawatch.output import Format, FormatOption, print_jsonl, say
from models.errors import DgawatchError

app = typer.Typer()


@app.command(epilog="Example: dgawatch compare cases.csv --methods IGWO-PNN,SVM --report out.html")
@reads_file
def compare(
    file: FileArgument,
    options: ReadOptions,
    experiment: Annotated[
        Literal["folds", "split", "sizes", "spread", "all"],
        typer.Option(
            help="Paper A's cross-validation or its single split; paper B's accuracy against "
            "training size or against spread; or all four."
        ),
    ] = "folds",
    methods: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Run only these methods.")
    ] = None,
    folds: Annotated[
        list[int] | None,
        typer.Option(min=2, help="Repeat for several.", show_default="5; for all: 5, 10 and 15"),
    ] = None,
    features: Annotated[
        Literal["raw-ratios", "codes", "log-ratios", "gas-ratios"],
        typer.Option(help="The inputs in paper A's experiments."),
    ] = "raw-ratios",
    rule_labels: Annotated[
        bool,
        typer.Option(
            "--rule-labels", help="Replace the labels by paper A's rule on two of the ratios."
        ),
    ] = False,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How many repeats.")] = 3,
    seed: Annotated[int, typer.Option(min=0, max=10**9, help="The first repeat's seed.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Processes to use.", show_default="one a core")
    ] = None,
    report: ReportOption = None,
    output: FormatOption = Format.text,
) -> None:
    """Score IGWO-PNN against the papers' other methods on your labelled cases. Needs no servers."""
    if not (find_spec("mealpy") and find_spec("sklearn")):
        raise DgawatchError(
            "compare needs mealpy and scikit-learn. Install dgawatch with its `compare` extra: "
            "pip install '.[compare]' in the checkout."
        )
    from dgawatch.compare.experiments import plan
    from dgawatch.compare.report import print_tables, write_comparison_report
    from dgawatch.compare.running import run
    from dgawatch.compare.selection import chosen_cases, chosen_methods
    from dgawatch.files.labelled_file import load_cases

    cases, description = chosen_cases(load_cases(file, options), rule_labels, features)
    introduction = f"{file.name}: {description}"
    entries = plan(experiment, cases, chosen_methods(methods, cases), folds or (), features)
    if output == Format.jsonl:
        say(introduction)
    labels = "paper A's rule" if rule_labels else "file"
    results = run(entries, cases, labels, range(seed, seed + seeds), jobs or -1)
    if output == Format.jsonl:
        print_jsonl(results)
    else:
        print_tables(results, introduction)
    if report:
        write_comparison_report(report, results, introduction)
        say(f"Wrote {report}")
