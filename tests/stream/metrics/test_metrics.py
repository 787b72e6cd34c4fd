"""Scrapes of real servers, well and unwell."""

import re
import socket
import subprocess

import pytest
import redis
from msgspec.structs import replace

from dgawatch.stack.ports import free_port
from grafana.rules import RULES
from models.units import Fleet, UnitSettings
from stream.kafka.publisher import Publisher
from stream.metrics import fleet_metrics
from stream.metrics.exporter import Exporter
from stream.stores.state_store import StatesUnavailable
from tests.watching import HOSTILE_NAME, Site, samples


def values(scrape, name, **labels):
    return [
        sample.value
        for sample in samples(scrape.decode())
        if sample.name == f"dgawatch_{name}" and labels.items() <= sample.labels.items()
    ]


def test_a_scrape_describes_the_fleet_and_the_pipeline(settings, wait_for):
    site = Site(settings, Fleet(transformers={"absent": UnitSettings()}))
    site.send("daily", 20, h2=31.5)
    site.send(HOSTILE_NAME, 12, 8, 4, 0, c2h2=80)
    site.send("negative", 0, h2=-1)
    publisher = Publisher(settings)
    publisher.send("unread", b"{}")
    publisher.flush()
    exporter = Exporter(settings, site.fleet)
    wait_for(lambda: values(exporter.scrape(), "store_up") == [1, 1])
    scrape = exporter.scrape()

    assert values(scrape, "gas_ppm", transformer="daily", gas="h2") == [31.5]  # 20 hours old.
    assert values(scrape, "gas_ppm", transformer="daily", gas="o2") == []  # Missing is not 0.
    [taken] = values(scrape, "last_sample_timestamp_seconds", transformer="daily")
    assert taken == pytest.approx(site.start.timestamp() - 20 * 3600, abs=1e-3)
    assert values(scrape, "status", transformer=HOSTILE_NAME) == [4]
    assert values(scrape, "status", transformer="absent") == [2]
    assert values(scrape, "transformers") == [1, 0, 1, 0, 1]
    assert sum(values(scrape, "fault_probability")) == pytest.approx(1, abs=1e-5)
    assert (
        values(scrape, "assessed_readings_total") == values(scrape, "latency_seconds_count") == [5]
    )
    assert values(scrape, "rejects_total") == [1]
    assert sum(values(scrape, "lag_messages", consumer="worker")) == 1
    assert values(scrape, "lag_messages", consumer="notifier") == []
    assert values(scrape, "model_version") == [1]
    for name in re.findall(r"dgawatch_\w+", " ".join(rule.condition for rule in RULES)):
        assert f"# TYPE {name} ".encode() in scrape


def test_promtool_finds_no_fault_with_a_scrape(settings, promtool, wait_for):
    Site(settings).send(HOSTILE_NAME, *range(200, -1, -4), c2h2=80)
    exporter = Exporter(settings, Fleet(transformers={"absent": UnitSettings()}))
    wait_for(lambda: values(exporter.scrape(), "store_up") == [1, 1])
    subprocess.run([promtool, "check", "metrics"], input=exporter.scrape(), check=True)


def test_dead_or_mute_kafka_and_postgres_do_not_hide_an_alarm(settings):
    Site(settings).send("t1", 12, 8, 4, 0, c2h2=80)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for port in (free_port(), mute.getsockname()[1]):
            address = f"127.0.0.1:{port}"
            broken = replace(
                settings, kafka_servers=address, postgres_url=f"postgresql://{address}"
            )
            scrape = Exporter(broken, Fleet()).scrape()
            assert values(scrape, "store_up") == [0, 0]
            assert values(scrape, "alert", status="alarm", pages="true")
            assert values(scrape, "rejects_total") == []


def test_redis_being_down_or_emptied_fails_the_scrape(settings):
    site = Site(settings)
    site.send("t1", 0)
    exporter = Exporter(settings, Fleet())
    assert values(exporter.scrape(), "status") == [0]
    site.store.client.flushall()
    with pytest.raises(StatesUnavailable):
        exporter.scrape()
    with pytest.raises(redis.ConnectionError):
        Exporter(replace(settings, redis_url=f"redis://127.0.0.1:{free_port()}"), Fleet()).scrape()


def test_a_huge_fleet_gives_detail_to_the_worst_live_units(settings, monkeypatch):
    monkeypatch.setattr(fleet_metrics, "MOST_IN_DETAIL", 1)
    site = Site(settings)
    site.send("healthy", 0)
    site.send("replayed", 12, 8, 4, 0, h2=900, namespace="replay-1")
    site.send("gassy", 12, 8, 4, 0, h2=70)
    scrape = Exporter(settings, Fleet()).scrape()
    assert len(values(scrape, "status")) == 3
    assert values(scrape, "gas_ppm", gas="h2") == [70]
    assert values(scrape, "alert", transformer="replayed", pages="false")


def test_a_huge_fleet_leaves_out_only_units_that_are_healthy_and_were_not_lately_silent(
    settings, monkeypatch
):
    monkeypatch.setattr(fleet_metrics, "LARGE_FLEET", 2)
    monkeypatch.setattr(fleet_metrics, "MOST_HEALTHY", 0)
    fleet = Fleet(transformers={"awaited": UnitSettings()})
    site, exporter = Site(settings, fleet), Exporter(settings, fleet)
    site.send("healthy", 0)
    site.send("overdue", 600 * 24, source="lab")
    site.send("arcing", 12, 8, 4, 0, c2h2=80)

    def shown():
        found = samples(exporter.scrape().decode())
        return {s.labels["transformer"]: s.value for s in found if s.name == "dgawatch_status"}

    assert shown() == {"awaited": 2, "overdue": 2, "arcing": 4}
    site.send("awaited", 0)
    assert shown() == {"awaited": 0, "overdue": 2, "arcing": 4}
    assert values(exporter.scrape(), "transformers") == [2, 0, 1, 0, 1]


def test_recent_rejects_are_counted_by_cause_and_name_their_units(settings, dgawatch, wait_for):
    site = Site(settings)
    for name in ("north", "south"):
        site.send(name, 0, h2=-1)
    site.send("@everyone", -5)
    dgawatch.start("archive")
    exporter = Exporter(settings, Fleet())

    def named():
        found = [
            s for s in samples(exporter.scrape().decode()) if s.name.endswith("recent_rejects")
        ]
        return {(s.labels["cause"], s.labels["units"], s.value) for s in found}

    wait_for(
        lambda: named() == {("malformed", "north, south", 2), ("future time", "@\u200beveryone", 1)}
    )


def test_the_oils_channels_and_the_ieee_status_are_exported_where_they_are_known(settings):
    site = Site(settings)
    site.send("sampled", 0, source="lab", water=12, oil_temperature=55)
    site.send("monitored", 4, 0)
    names = ("water_mg_per_kg", "oil_temperature_celsius", "load_ratio", "ieee_status")
    found = {
        (sample.name.removeprefix("dgawatch_"), sample.labels["transformer"]): sample.value
        for sample in samples(Exporter(settings, Fleet()).scrape().decode())
        if sample.name.endswith(names)
    }
    assert found == {(names[0], "sampled"): 12, (names[1], "sampled"): 55, (names[3], "sampled"): 1}
