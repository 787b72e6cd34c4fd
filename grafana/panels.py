"""Grafana's dashboard JSON, built from a few kinds of panel."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from grafana.rules import PROMETHEUS_UID
from models.verdicts import Status

Json = dict[str, Any]

POSTGRES_UID = "dgawatch-history"
PROMETHEUS = {"type": "prometheus", "uid": PROMETHEUS_UID}
POSTGRES = {"type": "grafana-postgresql-datasource", "uid": POSTGRES_UID}
GRAFANA_VERSION = "12.4.11"
GRID_WIDTH = 24

STATUS_COLOURS = {
    Status.normal: "green",
    Status.caution: "yellow",
    Status.unknown: "purple",
    Status.warning: "orange",
    Status.alarm: "red",
}


def named_values(names: Mapping[int, tuple[str, str]]) -> list[Json]:
    """Show each number as a word on a colour."""
    options = {str(n): {"text": text, "color": colour} for n, (text, colour) in names.items()}
    return [{"type": "value", "options": options}]


STATUS_WORDS = named_values({s.value: (s.name, colour) for s, colour in STATUS_COLOURS.items()})


def fixed(colour: str) -> Json:
    return {"mode": "fixed", "fixedColor": colour}


def over_time(expr: str, legend: str = "") -> Json:
    return {"datasource": PROMETHEUS, "expr": expr, "legendFormat": legend, "range": True}


def at_present(expr: str, legend: str = "", form: str = "time_series") -> Json:
    return over_time(expr, legend) | {"range": False, "instant": True, "format": form}


def sql(query: str, form: str = "table") -> Json:
    text = " ".join(query.split())
    return {"datasource": POSTGRES, "rawSql": text, "format": form, "editorMode": "code"}


def override(name: str, properties: Json, by: str = "byName") -> Json:
    return {
        "matcher": {"id": by, "options": name},
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }


def panel(
    kind: str,
    title: str,
    targets: Sequence[Json],
    size: tuple[int, int],
    *,
    options: Json | None = None,
    overrides: Sequence[Json] = (),
    transformations: Sequence[Json] = (),
    **field_defaults: Any,
) -> Json:
    return {
        "type": kind,
        "title": title,
        # Without a version, Grafana takes the options for an old format and rewrites them.
        "pluginVersion": GRAFANA_VERSION,
        "datasource": targets[0]["datasource"],
        "targets": [t | {"refId": ref} for t, ref in zip(targets, ascii_uppercase, strict=False)],
        "gridPos": {"w": size[0], "h": size[1]},
        "options": options or {},
        "fieldConfig": {"defaults": field_defaults, "overrides": list(overrides)},
        "transformations": list(transformations),
    }


def stat(title: str, target: Json, width: int = 4, **field_defaults: Any) -> Json:
    """Grafana's default colour is green, which would make a missing answer look healthy."""
    options = {"reduceOptions": {"calcs": ["lastNotNull"]}, "graphMode": "none"}
    defaults: Json = {"color": fixed("text"), "noValue": "no data"} | field_defaults
    return panel("stat", title, [target], (width, 4), options=options, **defaults)


def chart(title: str, *targets: Json, width: int = 12, **settings: Any) -> Json:
    options = {"tooltip": {"mode": "multi"}}
    return panel("timeseries", title, targets, (width, 8), options=options, **settings)


def table(title: str, *targets: Json, size: tuple[int, int] = (24, 9), **settings: Any) -> Json:
    return panel("table", title, targets, size, custom={"wrapText": True}, **settings)


def columns(headings: Mapping[str, str]) -> list[Json]:
    """Keep only these fields of a table, in this order and under these headings."""
    order = {name: index for index, name in enumerate(headings)}
    return [
        {"id": "filterFieldsByName", "options": {"include": {"names": list(headings)}}},
        {"id": "organize", "options": {"indexByName": order, "renameByName": dict(headings)}},
    ]


def variable(name: str, query: str) -> Json:
    """A drop-down list, which starts on the query's first row."""
    return {"type": "query", "name": name, "datasource": POSTGRES, "query": query, "refresh": 1}


def chosen(name: str) -> str:
    """A variable's value in SQL. Grafana's own quoting mangles a name that holds quotes."""
    return f"percent_decoded('${{{name}:percentencode}}')"


def selector(name: str) -> str:
    """The PromQL matcher for a variable's value. The dashboard needs its `spelt_out` twin."""
    return f'{name}="${{{name}_bytes:raw}}"'


def spelt_out(name: str) -> Json:
    """A hidden variable with another's value as escaped bytes, which PromQL reads as they are."""
    in_hex = f"encode(convert_to({chosen(name)}, 'UTF8'), 'hex')"
    query = rf"SELECT regexp_replace({in_hex}, '..', '\\x\&', 'g')"
    return variable(f"{name}_bytes", query) | {"hide": 2}


def dashboard(
    name: str, panels: Sequence[Json], since: str, variables: Sequence[Json] = ()
) -> Json:
    """Lay the panels out left to right, in rows."""
    placed, x, y, row_height = [], 0, 0, 0
    for number, each in enumerate(panels, start=1):
        size = each["gridPos"]
        if x + size["w"] > GRID_WIDTH:
            x, y, row_height = 0, y + row_height, 0
        placed.append(each | {"id": number, "gridPos": size | {"x": x, "y": y}})
        x, row_height = x + size["w"], max(row_height, size["h"])
    return {
        "uid": f"dgawatch-{name}",
        "title": name.capitalize(),
        "tags": ["dgawatch"],
        "schemaVersion": 42,
        "timezone": "utc",
        "time": {"from": f"now-{since}", "to": "now"},
        "refresh": "30s",
        "graphTooltip": 1,
        "links": [{"type": "dashboards", "tags": ["dgawatch"]}],
        "templating": {"list": list(variables)},
        "panels": placed,
    }
