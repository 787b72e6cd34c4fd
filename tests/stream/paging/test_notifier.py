"""`dgawatch notify` against real Kafka and Prometheus, and webhooks on loopback."""

import subprocess

import msgspec
from msgspec.structs import replace

from dgawatch.stack.ports import free_port
from stream.kafka.outbox import Outbox
from stream.kafka.topics import ALERTS, NOTIFIERS, admin_client, committed_offsets, consumer_lag
from stream.paging import causes
from stream.paging.conditions import Conditions
from stream.patience import patiently
from stream.settings import Settings
from tests.watching import alert_message, endpoint, running_prometheus


def publish(settings, *alerts):
    values = [a if isinstance(a, bytes) else msgspec.json.encode(a) for a in alerts]
    Outbox(settings).deliver((ALERTS, 0, None, value) for value in values)


def unfinished(settings):
    return sum(patiently(lambda: consumer_lag(settings))[NOTIFIERS].values())


def test_each_live_alert_and_its_resolution_pages_once(settings, dgawatch, wait_for):
    publish(
        settings,
        alert_message("replayed", namespace="replay-1", pages=False),
        alert_message("history", pages=False),
        b"not an alert",
        alert_message("1"),
        alert_message("1"),
        alert_message(
            "2",
            episode="1",
            revision=2,
            state="resolved",
            ending="closed",
            by="Ana",
            reason="Repaired\n@here",
        ),
        alert_message("held", kind="level", status="warning", pages=False),
        alert_message("held", kind="level", status="warning"),
    )
    with endpoint() as hook:
        dgawatch.start("notify", settings=replace(settings, notify_url=hook.url))
        wait_for(lambda: unfinished(settings) == 0)
    assert [(page["title"], page["type"]) for page in hook.pages] == [
        ("north-t1: acetylene alarm", "failure"),
        ("north-t1: acetylene alert closed by Ana", "info"),
        ("north-t1: gas level warning", "warning"),
    ]
    assert "C2H2 rose from 0 to 12 ppm." in hook.pages[0]["message"]
    assert hook.pages[1]["message"].splitlines()[0] == "Why: Repaired @\u200bhere"
    [fields] = hook.pages[0]["alerts"]
    assert (fields["transformer"], fields["kind"], fields["fault"]) == (
        "north-t1",
        "acetylene",
        "D2",
    )


def test_a_dead_address_is_retried_across_a_crash_and_troubles_no_other(
    settings, dgawatch, wait_for
):
    publish(settings, alert_message("1", "a"), alert_message("2", "b"))
    with endpoint() as dead, endpoint() as healthy:
        dead.status = lambda page: 503
        settings = replace(settings, notify_url=f"{dead.url}/s3cret {healthy.url}")
        first = dgawatch.start("notify", settings=settings, stderr=subprocess.PIPE)
        wait_for(lambda: len(healthy.pages) == 2 and len(dead.attempts) >= 3)
        first.kill()
        log = first.communicate()[1]
        assert "Could not deliver to address 1" in log and "s3cret" not in log
        assert unfinished(settings) == 2
        with admin_client(settings) as admin:  # Only a group that has committed is watched.
            assert committed_offsets(admin)[NOTIFIERS] == {(ALERTS, 0): 0}

        dead.status = lambda page: 200
        dgawatch.start("notify", settings=settings)
        wait_for(lambda: unfinished(settings) == 0)
    assert sorted(dead.titles()) == healthy.titles() == ["a: acetylene alarm", "b: acetylene alarm"]


def test_pipeline_faults_page_with_their_cause_while_the_stores_are_down(
    dgawatch, prometheus, tmp_path, wait_for
):
    gas_alarm = b'dgawatch_alert{namespace="live",pages="true",kind="level",status="alarm"} 1\n'
    with (
        endpoint() as hook,
        endpoint() as exporter,
        running_prometheus(prometheus, tmp_path, exporter.address) as url,
    ):
        exporter.scrape = lambda: gas_alarm + b"dgawatch_retraining_failed 1\n"
        wait_for(lambda: Conditions(url).look(0).complete)
        dgawatch.start(
            "notify", settings=with_no_servers(tmp_path, notify_url=hook.url, prometheus_url=url)
        )
        wait_for(lambda: hook.pages)
        exporter.scrape = lambda: None  # As when Redis is down.
        wait_for(lambda: len(hook.pages) >= 2)
        assert hook.titles() == ["The last retraining failed", "Redis is down"]
        assert "Kafka is down. NO NEW READING IS JUDGED" in hook.pages[1]["message"]
        exporter.scrape = lambda: gas_alarm
        wait_for(lambda: len(hook.pages) >= 4)
    assert sorted(hook.titles()[2:]) == [
        "Resolved: Redis is down",
        "Resolved: The last retraining failed",
    ]


def with_no_servers(folder, **others):
    return Settings(
        data_dir=folder,
        kafka_servers=f"127.0.0.1:{free_port()}",
        redis_url=f"redis://127.0.0.1:{free_port()}",
        postgres_url=f"postgresql://127.0.0.1:{free_port()}/none",
        **others,
    )


def test_a_full_disk_is_named_even_when_prometheus_died_of_it(tmp_path, monkeypatch):
    monkeypatch.setattr(causes, "FULL_BYTES", float("inf"))
    conditions = Conditions(f"http://127.0.0.1:{free_port()}")
    conditions.look(0)
    [page] = causes.with_causes(
        conditions.look(121), with_no_servers(tmp_path), tmp_path
    ).firing.values()
    assert page.headline == "The data disk is full"
    said = " ".join(page.lines(Settings()))
    assert said.startswith("The data disk is full. Make room") and "Kafka is down" in said


def test_prometheus_staying_unreachable_is_a_condition_and_resolves_nothing():
    conditions = Conditions(f"http://me:s3cret@127.0.0.1:{free_port()}")
    briefly, for_long = conditions.look(1000), conditions.look(1121)
    assert not briefly.firing and not briefly.complete and not for_long.complete
    [down] = for_long.firing.values()
    assert down.headline == "Prometheus is not watching"
    assert "s3cret" not in down.action


def test_a_prometheus_without_our_rules_is_not_all_clear():
    with endpoint() as other:
        other.scrape = lambda: b'{"data": {"groups": []}}'
        conditions = Conditions(f"http://{other.address}")
        conditions.look(0)
        [down] = conditions.look(121).firing.values()
    assert "has not loaded" in down.action
