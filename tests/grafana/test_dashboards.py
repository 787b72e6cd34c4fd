"""Each panel's query, run as Grafana would run it on real, seeded Prometheus and PostgreSQL."""

import itertools
import json
import re
from contextlib import suppress
from functools import partial
from urllib.parse import quote

import numpy as np
import psycopg
import pytest
import requests

from grafana.dashboards import all_dashboards
from grafana.database_access import READER
from grafana.panels import GRID_WIDTH, POSTGRES, PROMETHEUS
from grafana.provisioning import provision
from models.classical.triangles import TRIANGLE_1_ZONES, triangle_1_points
from models.units import Fleet, GasValues, UnitSettings
from stream.metrics.exporter import Exporter
from stream.paging.conditions import Conditions
from stream.retraining.cases import Finding, record_cases
from stream.retraining.job import retrain_once
from stream.stores.database import connect
from tests.watching import HOSTILE_NAME, Site, endpoint, running_prometheus

DASHBOARDS = all_dashboards()
CHOSEN = {"namespace": "live", "transformer": HOSTILE_NAME}


def as_sql(query):
    query = re.sub(
        r"\$__timeFilter\((\w+)\)", r"\1 BETWEEN now() - interval '90d' AND now()", query
    )
    query = re.sub(r"\$\{(\w+):percentencode\}", lambda m: quote(CHOSEN[m[1]], safe=""), query)
    assert "$" not in query
    return query


def as_promql(query, database):
    def value(found):
        [twin] = [v for v in DASHBOARDS[1]["templating"]["list"] if v["name"] == found[1]]
        return database.execute(as_sql(twin["query"])).fetchone()[0]

    query = re.sub(r"\$\{(\w+):raw\}", value, query.replace("$__rate_interval", "1m"))
    assert "$" not in query
    return query


def panel_titled(start):
    [found] = [p for d in DASHBOARDS for p in d["panels"] if p["title"].startswith(start)]
    return found


def seed(site):
    """Give the unit with the hostile name an arc, rising ethylene and a laboratory sample."""
    site.send(HOSTILE_NAME, *range(1200, 200, -4))
    for hours_ago in range(200, -1, -4):
        rise = (200 - hours_ago) / 10
        site.send(HOSTILE_NAME, hours_ago, c2h2=12, c2h4=5 + rise, h2=20 + 2 * rise)
    site.send(HOSTILE_NAME, 50, source="lab", c2h2=12, water=9, oil_temperature=50, load=0.6)
    site.send("healthy", 8, 4, 0)
    site.send("negative", 0, h2=-1)


def test_every_panel_returns_rows(settings, dgawatch, prometheus, tmp_path, wait_for):
    own_limit = UnitSettings(warning=GasValues(h2=123))
    site = Site(settings, Fleet(transformers={HOSTILE_NAME: own_limit}))
    dgawatch.start("archive")
    provision(tmp_path, settings, site.fleet, "serve:18080")
    password = (tmp_path / "grafana" / "reader-password").read_text()
    with connect(settings) as owner:
        record_cases(owner, [Finding(gases=(200, 50, 10, 60, 90), fault="D2")], "Ana")
    retrain_once(settings)
    seed(site)

    with (
        psycopg.connect(
            settings.postgres_url, user=READER, password=password, autocommit=True
        ) as reader,
        endpoint() as exporter,
        running_prometheus(prometheus, tmp_path / "live", exporter.address) as url,
    ):
        exporter.scrape = Exporter(settings, site.fleet).scrape
        wait_for(lambda: reader.execute("SELECT count(*) FROM history").fetchone() == (305,))
        wait_for(lambda: Conditions(url).look(0).complete)
        hours_ago = itertools.count(100, -1)

        def rows(target):
            """Return the rows in which something besides the time has a value."""
            if target["datasource"] == POSTGRES:
                found = reader.execute(as_sql(target["rawSql"])).fetchall()
                return [row for row in found if any(v is not None for v in row[1:] or row)]
            answer = requests.get(
                f"{url}/api/v1/query", {"query": as_promql(target["expr"], reader)}
            )
            return [s for s in answer.json()["data"]["result"] if s["value"][1] != "NaN"]

        def empty_panels():
            site.send("busy", next(hours_ago))  # Latency has a value only while readings arrive.
            panels = [panel for dashboard in DASHBOARDS for panel in dashboard["panels"]]
            return [p["title"] for p in panels if not all(map(rows, p["targets"]))]

        with suppress(AssertionError):
            wait_for(lambda: not empty_panels(), 30)
        assert empty_panels() == []

        lists = [v["query"] for v in DASHBOARDS[1]["templating"]["list"][:2]]
        namespaces, names = (reader.execute(as_sql(query)).fetchall() for query in lists)
        assert namespaces == [("live",)] and (HOSTILE_NAME,) in names
        for target in panel_titled("Transformers, worst")["targets"]:
            query = {"query": f"count({as_promql(target['expr'], reader)})"}
            ask = partial(requests.get, f"{url}/api/v1/query", query)
            # A row for every unit, or Grafana's merge is slow. The last may await a scrape.
            wait_for(lambda ask=ask: ask().json()["data"]["result"][0]["value"][1] == "3", 15)
        # The newest row: time, monitor, lab, doubtful, caution, warning, alarm.
        newest = rows(panel_titled("H2 (ppm)")["targets"][0])[-1]
        assert newest == (site.start, 60, None, None, 40, 123, 725)
        *outlines, _, [point] = map(rows, panel_titled("Duval")["targets"])
        [expected] = triangle_1_points(np.array([[60, 10, 8, 25, 12.0]]))
        assert point == pytest.approx(expected, abs=1e-3)
        for outline, zone in zip(outlines, TRIANGLE_1_ZONES.values(), strict=True):
            np.testing.assert_allclose(outline, [*zone, zone[0]], atol=1e-3)


@pytest.mark.parametrize("dashboard", DASHBOARDS, ids=lambda dashboard: dashboard["title"])
def test_panels_fit_the_grid_and_use_provisioned_sources(dashboard):
    assert re.fullmatch(r"[\w-]{1,40}", dashboard["uid"])
    cells = []
    for panel in dashboard["panels"]:
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        assert x + width <= GRID_WIDTH
        cells += itertools.product(range(x, x + width), range(y, y + height))
        assert panel["datasource"] in (POSTGRES, PROMETHEUS)
        assert all(target["datasource"] == panel["datasource"] for target in panel["targets"])
    assert len(cells) == len(set(cells))
    declared = {variable["name"] for variable in dashboard["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z][a-z_]*)", json.dumps(dashboard))) <= declared
