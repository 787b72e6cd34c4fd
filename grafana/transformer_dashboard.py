"""The dashboard of one transformer. Trends come from PostgreSQL, which knows sample times."""

from grafana.panels import (
    STATUS_COLOURS,
    STATUS_WORDS,
    Json,
    at_present,
    chart,
    chosen,
    dashboard,
    fixed,
    override,
    panel,
    selector,
    spelt_out,
    sql,
    stat,
    table,
    variable,
)
from models.channels import OIL_CHANNELS, Channel
from models.classical.triangles import TRIANGLE_1_CORNERS, TRIANGLE_1_GASES, TRIANGLE_1_ZONES
from models.gases import FAULT_GASES, FAULTS, GASES, JUDGED_GASES, RATIOS
from models.verdicts import Status
from stream.messages import LIVE

NAMESPACE_LIST = variable(
    "namespace",
    f"SELECT namespace FROM (SELECT namespace FROM transformers UNION SELECT '{LIVE}') known "
    f"ORDER BY namespace <> '{LIVE}', namespace",
)
TRANSFORMER_LIST = variable(
    "transformer",
    f"SELECT transformer FROM transformers WHERE namespace = {chosen('namespace')} ORDER BY 1",
)

THIS_UNIT = f"namespace = {chosen('namespace')} AND transformer = {chosen('transformer')}"
SAMPLES = f"history WHERE {THIS_UNIT} AND source IN ('monitor', 'lab')"
IN_RANGE = f"{SAMPLES} AND $__timeFilter(time)"
TRUSTED = "quality = 'good'"
LIMITS = (Status.caution, Status.warning, Status.alarm)


def transformer_dashboard() -> Json:
    def now(metric: str, times: str = "") -> Json:
        unit = f"{selector('namespace')}, {selector('transformer')}"
        return at_present(f"{times}max(dgawatch_{metric}{{{unit}}})")

    alerts = f"""
        SELECT time, kind, state, status, fault, array_to_string(reasons, ' ') AS reasons
        FROM alerts WHERE {THIS_UNIT} ORDER BY time DESC, sequence DESC LIMIT 200"""
    panels = [
        stat("Status now", now("status"), 5, mappings=STATUS_WORDS),
        stat("IEEE C57.104 status", now("ieee_status"), 4, noValue="no sample"),
        stat(
            "Sample due",
            now("next_sample_due_timestamp_seconds", "1000 * "),
            5,
            unit="time:YYYY-MM-DD",
        ),
        _sample_time("First sample", "min"),
        _sample_time("Last sample", "max"),
        table(
            "Alerts, newest first",
            sql(alerts),
            size=(24, 7),
            overrides=[override("time|kind|state|status|fault", {"custom.width": 150}, "byRegexp")],
        ),
        *map(_gas_trend, JUDGED_GASES),
        *map(_oil_trend, OIL_CHANNELS),
        _trend("CO and CO2 over 7 days (ppm/day)", {f"{g}_rate": g for g in ("co", "co2")}),
        _trend("Fault gases over 7 days (ppm/day)", {f"{g}_rate": g for g in FAULT_GASES}),
        _trend(
            "Ratios",
            # A logarithmic axis has no place for 0 or infinity.
            {f"nullif(nullif({r}, 0), 'Infinity')": r.replace("_", "/") for r in RATIOS},
            custom={"scaleDistribution": {"type": "log", "log": 10}},
        ),
        _trend(
            "Fault probabilities, while a fault is named",
            {f"p_{fault.lower()}": fault for fault in FAULTS},
            unit="percentunit",
            min=0,
            max=1,
        ),
        _duval_triangle(),
    ]
    variables = [NAMESPACE_LIST, TRANSFORMER_LIST, spelt_out("namespace"), spelt_out("transformer")]
    return dashboard("transformer", panels, "90d", variables)


def _sample_time(title: str, pick: str) -> Json:
    query = f"SELECT 1000 * extract(epoch FROM {pick}(time))::float8 AS sampled FROM {SAMPLES}"
    return stat(title, sql(query), 5, unit="dateTimeAsIso")


def _trend(title: str, names: dict[str, str], **settings: object) -> Json:
    selected = ", ".join(f'{column} AS "{name.upper()}"' for column, name in names.items())
    query = f"SELECT time, {selected} FROM {IN_RANGE} AND {TRUSTED} ORDER BY time"
    return chart(title, sql(query), width=12, **settings)


def _oil_trend(channel: Channel) -> Json:
    name = channel.name
    query = f"SELECT time, {name} FROM {IN_RANGE} AND {name} IS NOT NULL ORDER BY time"
    return chart(f"{channel.label} ({channel.unit})", sql(query), noValue="not measured")


def _gas_trend(gas: str) -> Json:
    finite = ", ".join(f"nullif({s.name}, 'Infinity') AS {s.name}" for s in LIMITS)
    query = f"""
        SELECT time,
               CASE WHEN {TRUSTED} AND source = 'monitor' THEN {gas} END AS monitor,
               CASE WHEN {TRUSTED} AND source = 'lab' THEN {gas} END AS lab,
               CASE WHEN NOT {TRUSTED} THEN {gas} END AS doubtful,
               caution, warning, alarm
        FROM (SELECT * FROM {IN_RANGE}) samples LEFT JOIN (
            SELECT {finite} FROM gas_limits
            WHERE gas = '{gas}'
              AND (transformer = {chosen("transformer")} OR transformer IS NULL)
            ORDER BY transformer NULLS LAST LIMIT 1
        ) limits ON true
        ORDER BY time"""
    dashed = {"custom.lineStyle": {"fill": "dash", "dash": [10, 10]}, "custom.showPoints": "never"}
    dots = {"custom.drawStyle": "points", "custom.showPoints": "always"}
    overrides = [
        override("monitor", {"color": fixed("blue"), "custom.lineWidth": 2}),
        override("lab", dots | {"color": fixed("purple"), "custom.pointSize": 8}),
        override("doubtful", dots | {"color": fixed("gray"), "custom.pointSize": 3}),
        *(override(s.name, dashed | {"color": fixed(STATUS_COLOURS[s])}) for s in LIMITS),
    ]
    return chart(f"{gas.upper()} (ppm)", sql(query), overrides=overrides, min=0)


def _duval_triangle() -> Json:
    """Draw one query for each zone's outline, then the track, then its newest point."""
    gases = [GASES[gas] for gas in TRIANGLE_1_GASES]
    total = " + ".join(gases)
    x, y = (
        " + ".join(f"{weight:.4f} * {gas}" for weight, gas in zip(axis, gases, strict=True))
        for axis in TRIANGLE_1_CORNERS.T
    )
    track = f"""
        SELECT ({x}) / ({total}) AS x, ({y}) / ({total}) AS y
        FROM {IN_RANGE} AND {TRUSTED} AND {total} > 0 ORDER BY time DESC"""
    layers: dict[str, tuple[str, Json]] = {}
    for zone, ring in TRIANGLE_1_ZONES.items():
        corners = ", ".join(f"({n}, {x:.3f}, {y:.3f})" for n, (x, y) in enumerate([*ring, ring[0]]))
        outline = f"SELECT x::float8, y::float8 FROM (VALUES {corners}) ring (n, x, y) ORDER BY n"
        layers[zone] = (outline, {"custom.show": "lines"})
    points = {"custom.show": "points", "color": fixed("gray"), "custom.pointSize.fixed": 3}
    layers["track"] = (f"{track} LIMIT 5000", points)
    newest = {"color": fixed("red"), "custom.pointSize.fixed": 10}
    layers["newest"] = (f"{track} LIMIT 1", points | newest)
    series = [
        {
            "name": {"fixed": name},
            "frame": {"matcher": {"id": "byIndex", "options": index}},
            **{axis: {"matcher": {"id": "byName", "options": axis}} for axis in "xy"},
        }
        for index, name in enumerate(layers)
    ]
    return panel(
        "xychart",
        "Duval triangle 1 (C2H2 left, CH4 top, C2H4 right)",
        [sql(query) for query, _ in layers.values()],
        (12, 16),
        options={"mapping": "manual", "series": series},
        overrides=[
            override(chr(ord("A") + index), style, by="byFrameRefID")
            for index, (_, style) in enumerate(layers.values())
        ],
        color={"mode": "palette-classic"},
        custom={"axisPlacement": "hidden"},
        min=0,
        max=100,
    )
