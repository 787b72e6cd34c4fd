"""The page frame, and the parts that pages are made of. Everything given as `str` stays text."""

import html
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import msgspec
import numpy as np
from markupsafe import Markup

from models.errors import DgawatchError

Figure = dict[str, Any]
"""A plotly figure as plain `data` and `layout`; plotly's own classes take a second to import."""

ASSETS = {
    "page.css": files("dgawatch.pages") / "static" / "page.css",
    "page.js": files("dgawatch.pages") / "static" / "page.js",
    "live.js": files("dgawatch.pages") / "static" / "live.js",
    "plotly.js": files("plotly") / "package_data" / "plotly.min.js",
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("dgawatch.pages"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)


def render(template: str, **values: Any) -> Markup:
    return Markup(_templates.get_template(template).render(values))


def served_page(
    title: str, body: Markup, menu: Markup, notices: Sequence[str], is_live: bool, refresh: int
) -> str:
    around = {"menu": menu, "notices": notices, "is_live": is_live, "refresh": refresh}
    return render("frame.html", title=title, body=body, inlined=None, **around)


def write_views(path: Path, title: str, body: Markup) -> None:
    """Write a page as one file that needs no network."""
    wanted = (
        ("page.css", "page.js", "plotly.js")
        if 'class="chart"' in body or 'id="stage"' in body
        else ("page.css",)
    )
    inlined = {name: Markup(ASSETS[name].read_text(encoding="utf-8")) for name in wanted}
    page = render("frame.html", title=title, body=body, inlined=inlined, refresh=0)
    try:
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise DgawatchError(f"Cannot write the report {path}: {error.strerror}.") from None


def write_report(path: Path, title: str, *parts: Markup) -> None:
    """Write a plain report made of `heading`, `paragraph`, `table` and `chart` parts."""
    body = Markup('<h1>{}</h1><section class="card plain">{}</section>')
    write_views(path, title, body.format(title, Markup("\n").join(parts)))


def heading(text: str) -> Markup:
    return Markup("<h2>{}</h2>").format(text)


def paragraph(text: str) -> Markup:
    return Markup("<p>{}</p>").format(text)


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    return render("table.html", header=header, rows=rows)


def chart(figure: Figure, description: str = "Chart") -> Markup:
    """Embed a figure for page.js to draw."""
    data = msgspec.json.encode(figure, enc_hook=_plain).decode().replace("<", "\\u003c")
    return Markup(
        '<div class="chart" role="figure" aria-label="{}" style="height:{}px">'
        '<script type="application/json">{}</script></div>'
    ).format(description, figure["layout"].get("height", 420), Markup(data))


def plot_text(text: str) -> str:
    """Keep text literal inside a plot, where plotly would otherwise honour tags and links."""
    return html.escape(text, quote=False)


def _plain(value: np.ndarray | np.generic) -> object:
    return value.tolist()
