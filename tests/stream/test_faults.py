"""A short run of the fault suite. `python -m benchmarks.faults` is the long one."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fault_audit import FLAWS, Audit
from benchmarks.fault_sites import site
from benchmarks.faults import run_scenario
from models.channels import WATER
from models.gases import CO
from stream.stores.state_store import PREFIX

READINGS = 40_000
SHORT = ("kill_worker", "empty_redis", "kill_everything")


def flaws(row):
    return {flaw: row[flaw] for flaw in FLAWS if row[flaw]}


@pytest.fixture(scope="module")
def survivor():
    """A rig that has been through the short run, and the results."""
    with site(kafka_session_seconds=4) as place:
        rig = place.plain()
        yield rig, [run_scenario(name, rig, place, READINGS) for name in SHORT]


def test_nothing_is_lost_doubled_or_cleared(survivor):
    _, rows = survivor
    assert all(row["pages"] and not flaws(row) for row in rows), "\n".join(map(str, rows))


def test_the_audit_notices_a_wrong_page(survivor):
    rig, _ = survivor
    audit, pages = Audit(rig.traffic), list({page["id"]: page for page in rig.pages}.values())
    arc = [
        page
        for page in pages
        for report in page["alerts"]
        if report["transformer"].startswith(rig.traffic.prefix) and report["kind"] == "acetylene"
    ][-1]
    all_clear = arc | {"id": "false", "alerts": [arc["alerts"][0] | {"ending": "evidence"}]}
    assert not flaws(audit(rig.settings, pages))
    assert flaws(audit(rig.settings, [])).keys() == {"wrong_pages", "cleared"}
    assert flaws(audit(rig.settings, [arc, *pages])) == {"doubled": 1}
    assert "cleared" in flaws(audit(rig.settings, [*pages, all_clear]))


def test_the_audit_notices_one_wrong_value(survivor):
    rig, _ = survivor
    sent = rig.traffic.readings
    for field, column in (("gases", CO), ("oil", WATER)):
        values = getattr(sent, field).copy()
        values[np.isfinite(values[:, column]).argmax(), column] += 0.01
        other = replace(rig.traffic, readings=replace(sent, **{field: values}))
        assert Audit(other)(rig.settings, rig.pages)["wrong_values"] == 1


def test_the_audit_notices_a_summary_that_differs_from_its_state(survivor):
    rig, _ = survivor
    key = f"{PREFIX}summaries:0"
    kept = rig.store.client.get(key)
    rig.store.client.set(key, bytes(len(kept)))
    assert Audit(rig.traffic)(rig.settings, rig.pages)["wrong_summaries"]
    rig.store.client.set(key, kept)


def test_the_suite_catches_a_worker_that_acknowledges_before_it_writes():
    with site(kafka_session_seconds=4) as place:
        assert run_scenario("kill_worker", place.hasty(), place, READINGS)["lost"] > 0
