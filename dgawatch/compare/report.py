"""Show the results: in the terminal, or as an HTML report with plots and confusion matrices."""

from itertools import cycle
from pathlib import Path

from markupsafe import Markup
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from dgawatch.compare.running import Result
from dgawatch.compare.tables import sections, tables
from dgawatch.output import printable
from dgawatch.pages import frame

LEGEND = (
    "± is the standard deviation over seeds. CPU s is the time of one fit.\n"
    "The rules, Random-forest and dgawatch always use inputs of their own.\n"
    "Evaluations counts the fitness calls of one search.\n"
    "Converged is the iteration at which it came within 0.1 % of its final fitness."
)
DASHES = ("solid", "dash", "dot", "dashdot")
BLUE = "#1f5fa8"
CONFUSION_MATRICES = Markup(
    "<h3>Confusion matrices: true class by row, answer by column, summed over seeds</h3>"
    '<div class="pair">{}</div>'
)


def print_tables(results: list[Result], introduction: str) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    # Squeezing a table to fit would cut its figures short.
    console.width = 1000
    console.print(introduction)
    for title, members in sections(results):
        console.print(f"\n{title}", style="bold")
        for name, header, rows in tables(members):
            first, *others = (Text(printable(cell)) for cell in header)
            columns = (Column(cell, justify="right") for cell in others)
            table = Table(
                Column(first), *columns, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1)
            )
            for row in rows:
                table.add_row(*row)
            console.print(f"\n{name}", table, sep="")
    console.print(LEGEND)


def write_comparison_report(path: Path, results: list[Result], introduction: str) -> None:
    parts = [frame.paragraph(introduction), frame.paragraph(LEGEND)]
    for title, members in sections(results):
        parts += [frame.heading(title), *_plots(members)]
        for name, header, rows in tables(members):
            parts += [Markup("<h3>{}</h3>").format(name), frame.table(header, rows)]
        if members[0].experiment in ("split", "folds"):
            matrices = Markup().join(map(_confusion, members))
            parts.append(CONFUSION_MATRICES.format(matrices))
    frame.write_report(path, "Comparison of diagnostic methods", *parts)


def _plots(results: list[Result]) -> list[Markup]:
    if results[0].experiment == "spread":
        points = [(result.spread, 100 * result.accuracy) for result in results]
        return [_lines("Accuracy against spread", "Spread", "Accuracy %", {"PNN": points})]
    if results[0].experiment == "sizes":
        accuracy: dict[str, list] = {}
        seconds: dict[str, list] = {}
        for r in results:
            accuracy.setdefault(r.method, []).append((r.training_cases, 100 * r.accuracy))
            seconds.setdefault(r.method, []).append((r.training_cases, r.seconds))
        return _side_by_side(
            _lines("Accuracy against training size", "Training cases", "Accuracy %", accuracy),
            _lines("Time against training size", "Training cases", "CPU seconds", seconds),
        )
    searches = []
    for network in ("PNN", "BP"):
        curves = {
            result.method: list(enumerate(result.fitness_curve, 1))
            for result in results
            if result.fitness_curve and result.method.endswith(network)
        }
        if curves:
            searches.append(
                _lines(f"{network} fitness, mean of all searches", "Iteration", "MSE", curves)
            )
    return [_ranking(results), *_side_by_side(*searches)]


def _side_by_side(*charts: Markup) -> list[Markup]:
    return [Markup('<div class="pair">{}</div>').format(Markup().join(charts))]


def _ranking(results: list[Result]) -> Markup:
    ranked = sorted(results, key=lambda result: result.accuracy)
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [result.method for result in ranked],
        "x": [100 * result.accuracy for result in ranked],
        "error_x": {"array": [100 * (result.accuracy_sd or 0) for result in ranked]},
        "texttemplate": "%{x:.1f}",
        "insidetextanchor": "start",
        "marker": {"color": BLUE},
    }
    layout = {
        "height": 80 + 22 * len(ranked),
        "margin": {"l": 140, "r": 20, "t": 10, "b": 45},
        "xaxis": {"title": {"text": "Accuracy %"}, "range": [0, 100]},
    }
    return frame.chart({"data": [bars], "layout": layout}, "Accuracy of each method")


def _lines(title: str, x_title: str, y_title: str, series: dict[str, list]) -> Markup:
    data = [
        {
            "name": name,
            "x": [x for x, _ in points],
            "y": [y for _, y in points],
            "line": {"dash": dash},
        }
        for (name, points), dash in zip(series.items(), cycle(DASHES))
    ]
    layout = {
        "title": {"text": title, "font": {"size": 14}},
        "height": 360,
        "margin": {"l": 65, "r": 20, "t": 45, "b": 45},
        "xaxis": {"title": {"text": x_title}},
        "yaxis": {"title": {"text": y_title, "standoff": 12}, "automargin": True},
    }
    return frame.chart({"data": data, "layout": layout}, title)


def _confusion(result: Result) -> Markup:
    """A shaded table, since dozens of plotted heat maps would take seconds to open."""
    answers = next(iter(result.confusion.values()))
    rows = []
    for label, counts in result.confusion.items():
        cells = (
            Markup('<td class="number" style="background:rgb(90 150 220 / {:.2f})">{}</td>').format(
                count / sum(counts.values()), count
            )
            for count in counts.values()
        )
        rows.append(Markup("<tr><th>{}</th>{}</tr>").format(label, Markup().join(cells)))
    header = Markup().join(map(Markup('<th class="number">{}</th>').format, answers))
    return Markup(
        '<div class="scroll"><h4>{}</h4><table class="tight"><thead><tr><th></th>{}</tr></thead>{}'
        "</table></div>"
    ).format(result.method, header, Markup().join(rows))
