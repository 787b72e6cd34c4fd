"""The page frame, and the parts that pages are made of. Everything given as `str` stays text."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import msgspec
import numpy as np
from markupsafe import Markup

from models.errors import DgawatchError
from stream.site_clock import SiteClock

Figure = dict[str, Any]
"""A plotly figure as plain `data` and `layout`; plotly's own classes take a second to import."""

ASSETS = {
    name: files("dgawatch.pages") / "static" / name
    for name in ("page.css", "live.js", "trends.js", "page.js", "plots.js")
} | {"plotly.js": files("plotly") / "package_data" / "plotly.min.js"}
SCRIPTS = {
    'class="chart trends"': ["trends.js"],
    'id="stage"': ["page.js"],
    'class="chart plot"': ["plotly.js", "plots.js"],
}
"""What a page needs, by what it holds."""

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
    title: str,
    body: Markup,
    menu: Markup,
    notices: Sequence[str],
    clock: SiteClock,
    is_live: bool,
    refresh: int,
) -> str:
    around = {"menu": menu, "notices": notices, "is_live": is_live, "refresh": refresh}
    frame = {
        "title": title,
        "body": body,
        "scripts": _scripts(body),
        "now": clock.time(datetime.now(UTC)),
    }
    return render("frame.html", inlined=None, **frame, **around)


def write_views(path: Path, title: str, body: Markup) -> None:
    """Write a page as one file that needs no network."""
    scripts = _scripts(body)
    inlined = {n: Markup(ASSETS[n].read_text(encoding="utf-8")) for n in ("page.css", *scripts)}
    page = render("frame.html", title=title, body=body, inlined=inlined, scripts=scripts, refresh=0)
    save_report(path, page.encode(errors="replace"))


def save_report(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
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
    """Embed a figure for plots.js to draw."""
    return Markup(
        '<div class="chart plot" role="figure" aria-label="{}" style="height:{}px">{}</div>'
    ).format(description, figure["layout"].get("height", 420), as_script(figure, "plot"))


def as_script(value: object, name: str) -> Markup:
    data = msgspec.json.encode(value, enc_hook=_plain).decode().replace("<", "\\u003c")
    script = Markup('<script type="application/json" data-live="{}">{}</script>')
    return script.format(name, Markup(data))


def _scripts(body: Markup) -> list[str]:
    return [name for sign, names in SCRIPTS.items() if sign in body for name in names]


def _plain(value: np.ndarray | np.generic) -> object:
    return value.tolist()
