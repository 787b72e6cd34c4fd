"""Findings, model versions and the retraining job, on real Redis and PostgreSQL."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest
import redis

from models.errors import DgawatchError
from models.learning.model import default_model, encode_model
from stream.retraining import job as retraining
from stream.retraining.cases import Finding, record_cases, site_cases, withdraw_cases
from stream.retraining.job import recent_runs, retrain_once
from stream.retraining.status import read_status
from stream.stores.database import connect
from stream.stores.model_store import (
    MODEL_KEY,
    PATTERNS_KEY,
    add_live_version,
    list_versions,
    live_model,
    restore_model,
    roll_back,
    stored_live_model,
    versions_locked,
)
from stream.stores.redis_client import connect_redis
from tests.sites import PECULIAR_SITE, TYPICAL, accuracy, invented_cases, write_cases

SITE = invented_cases(90, centres=PECULIAR_SITE)
UNSEEN = invented_cases(600, seed=1, centres=PECULIAR_SITE)
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.fixture
def settings(servers):
    """As the shared fixture, less the slow emptying of Kafka, which nothing here uses."""
    with connect(servers) as connection, connect_redis(servers) as client:
        client.flushall()
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    restore_model(servers)
    return servers


@pytest.fixture
def database(settings):
    with connect(settings) as connection:
        yield connection


@pytest.fixture
def client(settings):
    with connect_redis(settings) as client:
        yield client


def record(database, cases):
    pairs = zip(cases.samples.tolist(), cases.labels.tolist(), strict=True)
    return record_cases(database, [Finding(gases=g, fault=fault) for g, fault in pairs], "a test")


def outcomes(database):
    return [run["outcome"] for run in reversed(recent_runs(database, 100))]


def assert_live(database, client, version):
    stored = stored_live_model(database)
    assert stored.version == version
    assert encode_model(live_model(client, None)) == encode_model(stored)
    assert int(client.hget(MODEL_KEY, "version")) == version


def last_line(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def test_label_retrain_list_export_and_roll_back(dgawatch, settings, database, client, tmp_path):
    path = write_cases(tmp_path / "findings.csv", SITE)
    for expected in ({"recorded": 90, "unchanged": 0}, {"recorded": 0, "unchanged": 90}):
        assert last_line(dgawatch("label", path, "--format", "jsonl")) == expected
    assert last_line(dgawatch("retrain", "--format", "jsonl"))["outcome"] == "promoted"
    assert_live(database, client, 2)
    assert accuracy(live_model(client, None), UNSEEN) > accuracy(default_model(), UNSEEN) + 0.1

    exported = tmp_path / "live.json"
    newest = last_line(dgawatch("model", "--export", exported, "--format", "jsonl"))
    assert (newest["version"], newest["live"], newest["site_cases"]) == (2, True, 90)
    assert newest["site_accuracy"] > 0.9
    assert exported.read_bytes() == encode_model(live_model(client, None))

    listing = dgawatch("model", "--rollback", 1).stdout
    assert "1 (live)" in listing
    assert "from version 2 to version 1" in listing
    assert "no worse on either" in listing
    assert_live(database, client, 1)
    assert retrain_once(settings).outcome == "skipped"  # Or the schedule would undo the rollback.
    assert_live(database, client, 1)


@pytest.mark.parametrize(
    "cases",
    [
        invented_cases(0),
        invented_cases(40, centres={"T3": TYPICAL["T3"]}),
        replace(SITE, samples=SITE.samples[np.arange(90) % 6] * np.linspace(1, 1.01, 90)[:, None]),
    ],
    ids=["no cases", "one class", "copies of six"],
)
def test_too_little_to_learn_from_is_skipped(settings, database, client, cases):
    assert record(database, cases) == len(cases)
    run = retrain_once(settings)
    assert (run.outcome, run.version) == ("skipped", 1)
    assert "dgawatch label" in recent_runs(database, 1)[0]["reason"]
    assert_live(database, client, 1)


@pytest.mark.parametrize("mistake", [np.roll, lambda labels, _: np.sort(labels)])
def test_a_batch_of_wrong_labels_leaves_the_live_model(settings, database, client, mistake):
    record(database, SITE)
    retrain_once(settings)
    batch = invented_cases(240, seed=2)
    record(database, replace(batch, labels=mistake(batch.labels, 3)))
    assert retrain_once(settings).outcome == "kept"
    assert "check the labels" in recent_runs(database, 1)[0]["reason"]
    assert_live(database, client, 2)


@pytest.mark.parametrize(("site_cases", "version"), [(0, 3), (40, 2)])
def test_an_upgrade_replaces_an_earlier_shipped_model_once_and_never_a_sites_own(
    settings, database, client, site_cases, version
):
    earlier = replace(default_model(), duval_weight=0.15)
    with versions_locked(database):
        add_live_version(database, earlier, site_cases, None, None)
        database.execute("DELETE FROM models WHERE version = 1")
    assert retrain_once(settings).version == version
    assert_live(database, client, version)
    assert live_model(client, None).duval_weight == (0.15 if site_cases else 0)
    roll_back(database, 2)
    assert retrain_once(settings).version == 2


def test_two_jobs_at_once_make_one_version(settings, database, client):
    record(database, SITE)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(retrain_once, [settings] * 2))
    assert [run.version for run in runs] == [2, 2]
    assert outcomes(database) == ["promoted", "skipped"]
    assert_live(database, client, 2)


def test_a_job_killed_as_it_promotes_changes_nothing(
    dgawatch, settings, database, client, wait_for
):
    record(database, SITE)
    waiting = "SELECT FROM pg_locks WHERE relation = 'models'::regclass AND NOT granted"
    with connect(settings) as blocker, blocker.transaction():
        blocker.execute("LOCK models IN SHARE MODE")  # Holds the job at its first write of a model.
        job = dgawatch.start("retrain")
        wait_for(lambda: database.execute(waiting).rowcount)
        job.kill()
        job.wait()
    assert len(list_versions(database)) == 1
    assert_live(database, client, 1)
    assert retrain_once(settings).version == 2
    assert outcomes(database) == ["failed", "promoted"]


def test_a_crash_in_training_is_recorded(settings, database, client, monkeypatch):
    monkeypatch.setattr(retraining, "retrain", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        retrain_once(settings)
    assert outcomes(database) == ["failed"]
    assert_live(database, client, 1)


def test_a_promotion_that_missed_redis_reaches_it_later(settings, database, client, tmp_path):
    record(database, SITE)
    no_redis = msgspec.structs.replace(settings, redis_url=f"unix://{tmp_path}/absent")
    with pytest.raises(redis.ConnectionError):
        retrain_once(no_redis)
    assert live_model(client, None).version == 1
    retrain_once(settings)
    assert_live(database, client, 2)


def test_a_rollback_during_a_run_wins(settings, database, client, monkeypatch):
    record(database, SITE)
    retrain_once(settings)
    record(database, invented_cases(30, seed=2, centres=PECULIAR_SITE))
    judge = retraining.retrain
    monkeypatch.setattr(retraining, "retrain", lambda *a: roll_back(database, 1) or judge(*a))
    assert "operator changed" in retrain_once(settings).reason
    assert_live(database, client, 1)


def test_the_service_retrains_when_due_and_refills_an_emptied_redis(
    dgawatch, settings, database, client, wait_for
):
    record(database, SITE)
    service = dgawatch.start("retrain", "--schedule")
    status = wait_for(lambda: read_status(client))
    assert (status.outcome, status.due - status.finished) == ("promoted", 24 * 3600)
    in_worker = live_model(client, None)
    client.flushall()
    assert live_model(client, in_worker).version == 2
    wait_for(lambda: client.exists(MODEL_KEY) and read_status(client))
    assert_live(database, client, 2)
    assert service.poll() is None


def test_workers_read_the_smoothing_factors_from_redis(client):
    client.hset(MODEL_KEY, "h2_share", 0.5)
    assert live_model(client, default_model()).smoothing_factors()["h2_share"] == 0.5


@pytest.mark.parametrize(
    "commands",
    [
        [("HSET", MODEL_KEY, "h2_share", "nan")],
        [("HSET", MODEL_KEY, "h2_share", "0")],
        [("HDEL", MODEL_KEY, "version")],
        [("SET", MODEL_KEY, "not a hash")],
        [("HSET", MODEL_KEY, "version", "7"), ("DEL", PATTERNS_KEY)],
        [("HSET", MODEL_KEY, "version", "7"), ("SET", PATTERNS_KEY, "{")],
    ],
    ids=str,
)
def test_a_damaged_model_in_redis_is_ignored_then_mended(settings, database, client, commands):
    current = live_model(client, None)
    for command in commands:
        client.execute_command(*command)
    assert live_model(client, current) is current
    restore_model(settings)
    assert_live(database, client, 1)


def test_rolling_back_to_no_such_version_is_refused(database, client):
    with pytest.raises(DgawatchError, match="no model version 9"):
        roll_back(database, 9)
    assert_live(database, client, 1)


def test_one_fault_on_one_transformer_in_one_month_is_one_case(database):
    seen = [("a", 0), ("a", 20), ("b", 20), ("a", 90)]
    findings = [
        Finding(gases=gases, fault="T3", transformer=name, time=NOON + timedelta(days))
        for gases, (name, days) in zip(SITE.samples[:4].tolist(), seen, strict=True)
    ]
    record_cases(database, findings, "a test")
    first, second, *others = site_cases(database).groups
    assert first == second
    assert len({first, *others}) == 3


def test_one_finding_is_recorded_corrected_and_withdrawn(dgawatch, settings, database):
    gases = ["--h2", 300, "--ch4", 90, "--c2h6", 12, "--c2h4", 130, "--c2h2", 150]
    for more, expected in ((["d1"], ["D1"]), (["arcing"], ["D2"]), (["D2", "--withdraw"], [])):
        assert dgawatch("label", *gases, "--fault", *more).returncode == 0
        assert site_cases(database).labels.tolist() == expected


def test_a_finding_takes_the_last_trusted_live_reading(dgawatch, settings, database):
    database.execute(
        "INSERT INTO transformers (namespace, transformer, kafka_partition) "
        "VALUES ('live', 'a', 0), ('replay-1', 'a', 0)"
    )
    for hours, unit, quality in (
        (-4, 1, "good"),
        (-3, 1, "good"),
        (-2, 1, "suspect"),
        (-1, 2, "good"),
        (1, 1, "good"),
    ):
        database.execute(
            "INSERT INTO samples (transformer_id, model_version, time, h2, ch4, c2h6, c2h4, c2h2,"
            " source, status, quality) VALUES (%s, 1, %s, %s, 1, 1, 1, 1, 'lab', 'normal', %s)",
            [unit, NOON + timedelta(hours=hours), 100 + hours, quality],
        )
    result = dgawatch("label", "--transformer", "a", "--time", NOON.isoformat(), "--fault", "PD")
    assert "H2 97," in result.stdout
    assert site_cases(database).samples.tolist() == [[97, 1, 1, 1, 1]]


FOUR_GASES = "--fault D2 --ch4 1 --c2h6 1 --c2h4 1 --c2h2 1"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "Give a file of findings, or --fault"),
        ("findings.csv --fault D2", "not both"),
        (FOUR_GASES, "A finding needs H2"),
        (f"{FOUR_GASES} --h2 nan", "A finding needs H2"),
        (f"{FOUR_GASES} --h2 1 --fault fine", "not a fault"),
        (f"{FOUR_GASES} --h2 1 --time 2026-03-01", "has no zone"),
        (f"{FOUR_GASES} --h2 1 --by \udcff", "printable"),
        ("--fault D2 --transformer a --time 2026-03-01T08:00Z", "no trusted reading"),
        ("--fault D2 --transformer \udcff --time 2026-03-01T08:00Z", "printable"),
    ],
    ids=ascii,
)
def test_a_bad_finding_is_refused(dgawatch, settings, database, arguments, complaint):
    result = dgawatch("label", *arguments.split())
    assert result.returncode == 1
    assert complaint in result.stderr
    assert "Traceback" not in result.stderr
    assert len(site_cases(database)) == 0


@pytest.mark.parametrize("cure", ["withdraw", "relabel"])
def test_a_finding_that_is_put_right_leaves_the_live_model(database, cure):
    def put_right(finding):
        if cure == "withdraw":
            withdraw_cases(database, [finding])
        else:
            record_cases(database, [replace(finding, fault="T3")], "Ana")
        return stored_live_model(database).version

    learned, later = (Finding(gases=[h2, 90, 12, 130, 150], fault="D2") for h2 in (300, 900))
    record_cases(database, [learned], "Ana")
    with versions_locked(database):
        taught = add_live_version(database, default_model(), 1, None, None)
    record_cases(database, [learned, later], "Ana")
    assert put_right(later) == taught
    assert put_right(learned) == 1 and outcomes(database) == ["rolled back"]
