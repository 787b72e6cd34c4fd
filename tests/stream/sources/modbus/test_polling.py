"""The poller between real Modbus servers and its spool."""

import asyncio
import itertools
import json
import math
import time
from contextlib import closing

import pytest

from dgawatch.stack.ports import free_port
from stream.sources.listing import load_monitors
from stream.sources.service import measure_once, record
from stream.sources.spool import Spool

FAST = "poll_seconds = 0.05"


@pytest.fixture
def polling(bench, tmp_path):
    """Start polling. The function that comes back lists one gas of a transformer's readings."""
    runs = []

    def start(monitors, maps=""):
        listed = load_monitors(bench.fleet_file(monitors, maps))
        job = record(listed, spool)
        runs.append(asyncio.run_coroutine_threadsafe(job, bench.loop))
        return lambda transformer, gas="h2": [
            json.loads(message).get(gas)
            for _, name, message in spool.oldest(10_000)
            if name == transformer
        ]

    with closing(Spool(tmp_path / "spool")) as spool:
        yield start
        assert all(run.cancel() for run in runs), "polling ended by itself"


@pytest.fixture
def more_polls(wait_for):
    def wait(device):
        before = device.requests
        wait_for(lambda: device.requests > before + 24, 30)

    return wait


@pytest.mark.parametrize("line", ["tcp", "rtu_over_tcp", "serial"])
def test_each_measurement_on_a_shared_line_is_taken_once(bench, polling, more_polls, line):
    first, second = bench.device(1, h2=10), bench.device(2, h2=20)
    shared = f"{getattr(bench, line)(first, second)}, {FAST}"
    taken = polling({"first": f"{shared}, unit = 1", "second": f"{shared}, unit = 2"})
    more_polls(second)
    second.measure(h2=21, c2h2=3)
    more_polls(second)
    assert (taken("first"), taken("second"), taken("second", "c2h2")) == ([10], [20, 21], [0, 3])
    assert first.functions | second.functions == {3}  # Read holding registers.


@pytest.mark.parametrize("line", ["tcp", "serial"])
def test_dead_units_on_a_line_get_one_turn_between_polls_of_a_live_one(
    bench, polling, wait_for, caplog, line
):
    live = bench.device(1)
    shared = f"{getattr(bench, line)(live)}, {FAST}, timeout_seconds = 0.3"
    rounds = []
    live.before_reply = lambda address: address == 0 and rounds.append(bench.unanswered.copy())
    polling({f"t{unit}": f"{shared}, unit = {unit}" for unit in (1, 2, 3, 4)})
    wait_for(lambda: len(bench.unanswered) >= 7, 30)
    assert bench.unanswered[:6] == [2, 3, 4, 2, 3, 4]
    assert {3, 4, 5, 6} <= {len(so_far) for so_far in rounds}
    assert caplog.text.count("t3: no answer from unit 3") == 1


def test_a_hung_line_holds_up_no_other(bench, polling, wait_for, more_polls):
    live = bench.device()
    hung = f"{bench.tcp(bench.device(1))}, unit = 2, timeout_seconds = 60"
    taken = polling({"hung": hung, "live": f"{bench.tcp(live)}, {FAST}"})
    wait_for(lambda: bench.unanswered, 30)
    live.measure(h2=50)
    more_polls(live)
    assert (taken("live")[-1], taken("hung"), bench.unanswered) == (50, [], [2])


def test_a_monitor_is_picked_up_whenever_it_comes_back(bench, polling, wait_for, caplog):
    port = free_port()
    bench.tcp(bench.device(h2=10), port=port)
    taken = polling({"t": f'host = "127.0.0.1", port = {port}, {FAST}'})
    wait_for(lambda: taken("t"), 30)
    bench.stop_servers()
    wait_for(lambda: "t: cannot connect" in caplog.text, 30)
    bench.tcp(bench.device(h2=11), port=port)
    wait_for(lambda: taken("t") == [10, 11], 30)


def test_a_cycle_that_ends_during_a_poll_is_not_mixed_with_the_one_before(
    bench, polling, more_polls
):
    device = bench.device(h2=10, ch4=10)
    device.before_reply = lambda address: address == 0x22 and device.measure(h2=20, ch4=20)
    taken = polling({"t": f"{bench.tcp(device)}, {FAST}"})
    more_polls(device)
    assert (taken("t", "h2"), taken("t", "ch4")) == ([20], [20])


def test_a_flicker_of_status_or_of_one_gas_does_not_repeat_a_spike(bench, polling, more_polls):
    device = bench.device(c2h2=9)
    spike = device.words
    taken = polling({"t": f"{bench.tcp(device)}, {FAST}"})
    unreliable, without_methane = spike | {2: 0}, bench.device(c2h2=9, ch4=math.nan).words
    for device.words in (spike, unreliable, spike, without_methane, spike):
        more_polls(device)
    assert taken("t", "c2h2") == [9]


def test_an_own_map_with_a_gas_that_changes_between_cycles(bench, polling, more_polls):
    device = bench.device(words={100: 415, 101: 30})
    own = """[register_maps.own]
        cycle_hours = 4
        registers = "input"
        type = "uint16"
        gases.h2 = { address = 100, scale = 0.1, continuous = true }
        gases.co = { address = 101 }"""
    taken = polling({"t": f'{bench.tcp(device)}, {FAST}, map = "own"'}, own)
    for device.words in ({100: 415, 101: 30}, {100: 416, 101: 30}, {100: 417, 101: 31}):
        more_polls(device)
    assert (taken("t"), taken("t", "co"), device.functions) == ([41.5, 41.7], [30, 31], {4})


def test_moisture_goes_with_the_gases_and_is_no_measurement_by_itself(bench, polling, more_polls):
    device = bench.device(water=7.5)
    taken = polling({"t": f"{bench.tcp(device)}, {FAST}"})
    more_polls(device)
    device.measure(water=7.6)
    more_polls(device)
    assert taken("t", "water") == [7.5]


def test_an_mht410_in_alarm_is_read_with_a_second_between_requests(bench):
    # 300 ppm, 3 mg/kg and 40 °C, and the bit of the hydrogen alarm.
    device = bench.device(words={0: 0, 1: 0x4396, 16: 0, 17: 0x4040, 26: 0, 27: 0x4220, 512: 0x40})
    asked = []
    device.before_reply = lambda _: asked.append(time.monotonic())
    found = measure_once(
        load_monitors(bench.fleet_file({"t": f'{bench.tcp(device)}, map = "mht410"'}))
    )
    assert found == {"t": ({"h2": 300, "water": 3, "oil_temperature": 40}, "")}
    assert min(later - earlier for earlier, later in itertools.pairwise(asked)) >= 1


def test_a_discrete_input_or_a_status_word_withholds_its_own_gas(bench):
    device = bench.device(words={100: 41, 101: 30, 102: 9, 110: 2}, bits=[False, True, False])
    own = """[register_maps.own]
        cycle_hours = 4
        type = "uint16"
        checks = [{ address = 0, discrete = true, equals = 0 }]
        gases.h2 = { address = 100, check = { address = 1, discrete = true, equals = 0 } }
        gases.co = { address = 101, check = { address = 110, mask = 1, equals = 0 } }
        gases.ch4 = { address = 102, check = { address = 110, mask = 2, equals = 0 } }"""
    fleet_file = bench.fleet_file({"t": f'{bench.tcp(device)}, map = "own"'}, own)
    values, problem = measure_once(load_monitors(fleet_file))["t"]
    assert (values, device.functions) == ({"co": 30}, {2, 3})
    assert "h2 is left out" in problem
