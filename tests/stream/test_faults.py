"""A short run of the fault suite. `python -m benchmarks.faults` is the long one."""

from benchmarks.faults import SCENARIOS, is_sound, run_scenarios

SHORT = {"readings": 20_000, "seconds": 10, "kafka_session_seconds": 4}


def test_nothing_is_lost_or_doubled_under_any_fault():
    rows = list(run_scenarios(SCENARIOS, **SHORT))
    assert all(is_sound(row) and row["alerts"] for row in rows), "\n".join(map(str, rows))


def test_the_suite_catches_a_worker_that_acknowledges_before_it_writes():
    (row,) = run_scenarios(["kill_worker"], hasty=True, **SHORT)
    assert row["lost"] > 0
