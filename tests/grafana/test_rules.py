"""Every rule under promtool, in both spellings, and the known traps on the exporter's own output.

promtool starts its clock at 0, and here each step of a series is a minute.
"""

import json
import subprocess
import time
from collections import defaultdict

import pytest
import yaml

from grafana.prometheus import write_prometheus_config
from grafana.rules import RULES, grafana_rule
from models.units import Fleet, UnitSettings
from stream.handling.alert_list import AlertList
from stream.metrics.alert_metrics import AlertMetrics
from stream.metrics.fleet_metrics import FleetMetrics
from stream.stores.fleet_view import read_overview
from tests.watching import Site, samples

RULE_NAMED = {rule.name: rule for rule in RULES}
UP, KAFKA = 'up{job="dgawatch"}', 'dgawatch_store_up{store="kafka"}'
POSTGRES = 'dgawatch_store_up{store="postgres"}'
LIVE_UNIT = 'namespace="live", transformer="t1"'
WORDS = 'episode="e1", headline="Look", explanation="Why.", link="http://link"'
WORKER = 'consumer="worker", partition="0"'


def alert(kind, status, namespace="live", pages="true"):
    labels = f'namespace="{namespace}", kind="{kind}", status="{status}", pages="{pages}"'
    return f'dgawatch_alert{{{labels}, transformer="t1", {WORDS}}}'


def silence(kind, urgent="false"):
    return f'dgawatch_silence{{{LIVE_UNIT}, kind="{kind}", urgent="{urgent}", {WORDS}}}'


def steady(value):
    return [value] * 60


def episode(well, unwell):
    """Return a series that is unwell from minute 10 to 29. None is no sample."""
    return [well] * 10 + [unwell] * 20 + [well] * 30


EPISODES = {
    "GasAlarm": {alert("acetylene", "alarm"): episode(None, 1)},
    "GasWarning": {alert("gassing", "warning"): episode(None, 1)},
    "MonitorFault": {alert("monitor", "unknown"): episode(None, 1)},
    "AlertEnded": {f"dgawatch_alert_ended{{{LIVE_UNIT}, {WORDS}}}": episode(None, 1)},
    "SilentAfterJump": {silence("silence", "true"): episode(None, 1)},
    "TransformerSilent": {silence("silence"): episode(None, 1)},
    "SampleOverdue": {silence("overdue"): episode(None, 1)},
    "TransformerNeverReported": {silence("never_reported"): episode(None, 1)},
    "ReportingAgain": {
        silence("silence"): [None] * 10 + [1] * 10 + [None] * 40,
        f"dgawatch_status{{{LIVE_UNIT}}}": steady(0),
    },
    "WorkerAbsent": {"dgawatch_workers": episode(2, 0)},
    "ConsumerStalled": {
        f"dgawatch_lag_messages{{{WORKER}}}": steady(500),  # A backlog alone is no stall.
        f"dgawatch_finished_messages_total{{{WORKER}}}": [*range(10), *[9] * 20, *range(10, 40)],
    },
    "ReadingsRejected": {
        'dgawatch_recent_rejects{cause="malformed", units="t1"}': episode(None, 3)
    },
    "RetrainingFailed": {"dgawatch_retraining_failed": episode(0, 1)},
    "RetrainingOverdue": {
        "dgawatch_retraining_due_timestamp_seconds": [-3000] * 30 + [90_000] * 30
    },
    "DiskLow": {
        "dgawatch_disk_size_bytes": steady(1e12),
        "dgawatch_disk_free_bytes": episode(50e9, 15e9),  # 5 % of a large disk is still plenty.
    },
    "RedisMemoryLow": {
        "dgawatch_redis_limit_bytes": steady(1000),
        "dgawatch_redis_used_bytes": episode(500, 950),
    },
    "StoreDown": {KAFKA: episode(1, 0)},
    "ExporterDown": {UP: episode(1, 0)},
}


@pytest.fixture
def check(promtool, tmp_path):
    """Return a function that fails unless each (minute, PromQL) gives these {labels: value}."""
    write_prometheus_config(tmp_path, "serve:18080")

    def run(series, expectations, **other_tests):
        series = {UP: steady(1), KAFKA: steady(1), POSTGRES: steady(1)} | series
        case = {
            "interval": "1m",
            "input_series": [
                {
                    "series": name,
                    "values": " ".join("stale" if v is None else str(v) for v in values),
                }
                for name, values in series.items()
            ],
            "promql_expr_test": [
                {
                    "expr": expression,
                    "eval_time": f"{minute}m",
                    "exp_samples": [{"labels": name, "value": v} for name, v in expected.items()],
                }
                for minute, expression, expected in expectations
            ],
            **other_tests,
        }
        path = tmp_path / "test.yml"
        path.write_text(yaml.safe_dump({"rule_files": ["rules.yml"], "tests": [case]}))
        result = subprocess.run([promtool, "test", "rules", path], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


def in_grafana(name):
    return f"max({grafana_rule(RULE_NAMED[name])['data'][0]['model']['expr']})"


FIRING = 'count by (alertname) (ALERTS{alertstate="firing"})'


def only(name):
    return {f'{{alertname="{name}"}}': 1}


@pytest.mark.parametrize("name", RULE_NAMED)
def test_the_rule_fires_alone_and_clears(check, name):
    check(
        EPISODES[name],
        [
            *[(5, FIRING, {}), (25, FIRING, only(name)), (45, FIRING, {})],
            *[(minute, in_grafana(name), {"{}": v}) for minute, v in ((5, 0), (25, 1), (45, 0))],
        ],
    )


@pytest.mark.parametrize("name", [rule.name for rule in RULES if rule.evidence])
def test_an_alert_stands_while_nobody_can_tell(check, name):
    series = {key: [*values[:26], None] for key, values in EPISODES[name].items()}
    series = dict.fromkeys((KAFKA, POSTGRES), [1] * 26 + [None]) | series
    series[UP] = [1] * 26 + [0] * 34
    # Grafana keeps the last state when its query is empty.
    check(series, [(55, FIRING, only(name) | only("ExporterDown")), (55, in_grafana(name), {})])


@pytest.mark.parametrize("name", ["GasAlarm", "TransformerSilent"])
def test_an_alert_leaves_its_rule_while_people_have_it_in_hand(check, name):
    shelved = {'dgawatch_handled{episode="e1"}': [None] * 15 + [1] * 5 + [None] * 40}
    expected = [(minute, in_grafana(name), {"{}": v}) for minute, v in ((14, 1), (17, 0), (22, 1))]
    check(EPISODES[name] | shelved, expected)


def test_a_disk_hovering_at_its_limit_is_one_alert(check):
    free = [5, 5, 5, 50, 50] * 8
    series = {"dgawatch_disk_size_bytes": steady(100), "dgawatch_disk_free_bytes": free}
    check(series, [(minute, FIRING, only("DiskLow")) for minute in range(1, 40)])


def test_replays_history_and_a_redis_with_no_limit_raise_nothing(check):
    quiet = [
        alert("level", "alarm", namespace="replay-1", pages="false"),
        alert("level", "alarm", pages="false"),
        'dgawatch_silent{namespace="replay-1", transformer="t1"}',
        "dgawatch_redis_used_bytes",
    ]
    series = dict.fromkeys(quiet, steady(1)) | {"dgawatch_redis_limit_bytes": steady(0)}
    check(series, [(30, "ALERTS", {})])


def test_a_page_carries_the_engines_words(check):
    labels = {"namespace": "live", "transformer": "t1", "kind": "acetylene"}
    labels |= {
        "headline": "Look",
        "explanation": "Why.",
        "severity": "critical",
        "origin": "engine",
        "about": "alarm",
        "link": "http://link",
    }
    page = {
        "exp_labels": labels,
        "exp_annotations": {"summary": "Look", "description": "Why. http://link"},
    }
    expected = {"eval_time": "10m", "alertname": "GasAlarm", "exp_alerts": [page]}
    check(EPISODES["GasAlarm"], [], alert_rule_test=[expected])


def scraped(site, minutes, events=None):
    """Scrape the site each minute, after that minute's event, and return promtool's series."""
    values = defaultdict(lambda: [None] * minutes)
    units, alerts = FleetMetrics(), AlertMetrics(AlertList(site.settings, lambda: site.fleet))
    for minute in range(minutes):
        (events or {}).get(minute, lambda: None)()
        overview = read_overview(site.store, site.fleet, now := time.time() + 60 * minute)
        text = b"".join(units.of(overview, site.store, site.fleet, now)).decode()
        for sample in samples(text + alerts.of(overview, site.fleet, now)):
            labels = ",".join(
                f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in sorted(sample.labels.items())
            )
            values[f"{sample.name}{{{labels}}}"][minute] = sample.value
    return values


def alerts_so_far(rule, *by):
    """Return PromQL for how many separate alerts the rule has fired."""
    firing = f'ALERTS{{alertname=~"{rule}", alertstate="firing"}}'
    return f"count by ({', '.join(by)}) (count_over_time({firing}[2h]))"


def minutes_firing(rule):
    return f'sum(count_over_time(ALERTS{{alertname="{rule}", alertstate="firing"}}[2h]))'


EVERY_SIX_MINUTES = Fleet(UnitSettings(interval_hours=0.1))


def test_an_alarm_whose_data_stops_for_40_minutes_stays_one_continuous_alarm(check, settings):
    site = Site(settings, EVERY_SIX_MINUTES)
    site.send("t1", 0.3, 0.2, 0.1, 0, c2h2=80)
    check(
        scraped(site, 41),
        [
            (40, alerts_so_far("GasAlarm"), {"{}": 1}),
            (40, minutes_firing("GasAlarm"), {"{}": 41}),
            (40, "min(min_over_time(dgawatch_status[2h]))", {"{}": 4}),
            (40, FIRING, only("GasAlarm") | only("TransformerSilent")),
        ],
    )


def test_one_of_three_units_going_silent_is_named(check, settings):
    site = Site(settings, Fleet(UnitSettings(interval_hours=4)))
    for name, hours_ago in {"a": 1, "b": 11.9, "c": 2}.items():
        site.send(name, hours_ago)
    silent = alerts_so_far("TransformerSilent", "transformer")
    check(scraped(site, 15), [(5, "ALERTS", {}), (14, silent, {'{transformer="b"}': 1})])


def test_210_214_and_212_ppm_are_one_alert(check, settings):
    site = Site(settings, Fleet(UnitSettings(interval_hours=4)))
    site.send("t1", *range(400, 24, -4))
    for hours_ago in (24, 20, 16, 12):  # A jump is believed only once it has been repeated.
        site.send("t1", hours_ago, h2=200 + hours_ago / 4)
    events = {
        2: lambda: site.send("t1", 8, h2=210),
        4: lambda: site.send("t1", 4, h2=214),
        6: lambda: site.send("t1", 0, h2=212),
    }
    series = scraped(site, 9, events)
    check(series, [(8, f"max({alerts_so_far('Gas.*', 'kind')})", {"{}": 1})])
    assert series['dgawatch_gas_ppm{gas="h2",namespace="live",transformer="t1"}'][-1] == 212


def test_a_further_acetylene_rise_pages_again(check, settings):
    site = Site(settings, Fleet(UnitSettings(interval_hours=4)))
    site.send("t1", *range(400, 48, -4))
    site.send("t1", 48, 44, 40, 36, 32, 28, c2h2=12)
    series = scraped(site, 5, {2: lambda: site.send("t1", 24, 20, 16, 12, 8, 4, 0, c2h2=30)})
    acetylene = f'{alerts_so_far("GasAlarm", "kind")} and on (kind) ALERTS{{kind="acetylene"}}'
    standing = 'count(ALERTS{kind="acetylene"})'
    check(
        series,
        [(1, acetylene, {'{kind="acetylene"}': 1}), (4, acetylene, {'{kind="acetylene"}': 2})]
        + [(minute, standing, {"{}": 1}) for minute in range(5)],
    )


def test_an_alert_raised_and_resolved_between_scrapes_still_pages(check, settings):
    site = Site(settings, Fleet(UnitSettings(interval_hours=4)))
    site.send("t1", *range(400, 24, -4))
    site.send("t1", 24, 20, 16, 12, 8, 4, c2h2=6)
    site.close("t1")
    assert all(r.ended_at for r in site.store.alerts() if r.alert.status == "alarm")
    check(scraped(site, 20), [(19, minutes_firing("GasAlarm"), {"{}": 15})])
