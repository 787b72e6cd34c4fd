import msgspec
import pytest

from models.errors import DgawatchError
from stream.sources.listing import load_monitors
from stream.sources.modbus.register_maps import BUILT_IN_MAPS, RegisterMap

OPT100 = BUILT_IN_MAPS["opt100"]
ACETYLENE = 0x16


def own_map(**fields):
    return msgspec.convert(
        {"cycle_hours": 1, "gases": {"h2": {"address": 0}}} | fields, RegisterMap
    )


@pytest.mark.parametrize(
    ("low", "high", "ppm"),
    [
        (0x0000, 0x4040, 3.0),
        (0xCCCD, 0x4144, 12.3),
        (0x0000, 0x0000, 0.0),
        (0x0000, 0x7FC0, None),  # NaN.
        (0x0000, 0xBF00, 0.0),  # -0.5 is within repeatability.
        (0x0000, 0xC040, None),  # -3 is not.
        (0x0000, 0x7F80, None),  # Infinity.
    ],
)
def test_opt100_words_become_ppm_and_missing_is_never_zero(bench, low, high, ppm):
    found = OPT100.decode(bench.device().words | {ACETYLENE: low, ACETYLENE + 1: high}, {})
    assert found.values.get("c2h2") == ppm
    assert found.values["h2"] == 41.5


@pytest.mark.parametrize(("status", "problem"), [({0: 1}, "initialising"), ({2: 0}, "unreliable")])
def test_no_gas_is_taken_from_a_monitor_that_doubts_itself(bench, status, problem):
    found = OPT100.decode(bench.device().words | status, {})
    assert found.values == {}
    assert problem in found.problem


def test_undefined_status_bits_are_ignored_and_a_range_end_is_marked(bench):
    values, problem = OPT100.decode(bench.device(h2=5000).words | {0: 0xFFFE, 2: 0xFFFF}, {})
    assert values["h2"] == 5000
    assert problem == "h2 is at the end of the monitor's range, and may be higher"


@pytest.mark.parametrize("constant", [OPT100.constant, None])
def test_the_wrong_word_order_does_not_read_as_healthy(bench, constant):
    exchanged = msgspec.structs.replace(OPT100, word_order="high_first", constant=constant)
    found = exchanged.decode(bench.device(c2h2=300).words, {})
    assert found.values == {}
    assert "word_order" in found.problem
    assert ("1234567890" in found.problem) == bool(constant)


@pytest.mark.parametrize(
    ("fields", "words", "ppm"),
    [
        ({"type": "uint16", "gases": {"h2": {"address": 0, "scale": 0.1}}}, [123], 12.3),
        ({"type": "uint16", "missing": [65535]}, [0xFFFF], None),
        ({"type": "int16"}, [0xFFFF], None),  # -1.
        ({"type": "uint32", "word_order": "high_first"}, [1, 2], 65538),
        ({"type": "int32", "word_order": "low_first"}, [1, 2], 131073),
        ({"type": "float32", "word_order": "high_first"}, [0x4040, 0], 3.0),
        ({"type": "uint16", "checks": [{"address": 1, "mask": 4, "equals": 0}]}, [7, 3], 7),
        ({"type": "uint16", "checks": [{"address": 1, "mask": 4, "equals": 0}]}, [7, 5], None),
    ],
)
def test_own_maps_decode(fields, words, ppm):
    assert own_map(**fields).decode(dict(enumerate(words)), {}).values.get("h2") == ppm


def test_a_fleet_file_read_twice_is_the_same_so_that_poll_does_not_restart(bench):
    before = load_monitors(path := bench.fleet_file({"a": HOST}))
    assert load_monitors(path) == before
    assert load_monitors(bench.fleet_file({"a": f'{HOST}, map = "opt100", unit = 2'})) != before


HOST = 'host = "127.0.0.1"'
MAP = "[register_maps.own]\ncycle_hours = 1\n"


@pytest.mark.parametrize(
    ("monitors", "maps", "complaint"),
    [
        ({"a": "unit = 1"}, "", "monitor 'a': give either `host` or `serial`"),
        ({"a": f"{HOST}, prot = 502"}, "", "unknown field `prot`"),
        ({"a": f'{HOST}, map = "other"'}, "", "no register map 'other', only opt100"),
        ({"a": f"{HOST}, unit = 0"}, "", r"\$.unit"),  # The broadcast address.
        ({" ": HOST}, "", "1 to 200 characters"),
        ({"a": HOST, "b": HOST}, "", "monitor 'b'.*with 'a'.*another `unit`"),
        ({"a": 'serial = "x"', "b": 'serial = "x", unit = 2, baud = 9600'}, "", "same line"),
        ({}, MAP + 'type = "float32"\ngases.h2.address = 0', "map 'own'.*needs word_order"),
        ({}, MAP + 'type = "uint16"\ngases.hydrogen.address = 0', "hydrogen"),
        ({}, MAP + 'type = "uint16"\ngases = {h2.address = 0, co.address = 0}', "of its own"),
    ],
)
def test_a_mistake_in_the_fleet_file_is_named(bench, monitors, maps, complaint):
    with pytest.raises(DgawatchError, match=complaint):
        load_monitors(bench.fleet_file(monitors, maps))
