import json
from datetime import UTC, datetime
from itertools import batched
from random import Random
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.kafka import decoding
from stream.messages import MAX_MESSAGE_BYTES, RejectMessage, as_messages

RECEIVED = datetime(2026, 3, 1, 9, tzinfo=UTC)
GOOD = {"transformer": "north-t1", "time": "2026-03-01T08:00:00Z", "h2": 41.5, "c2h2": 0}


def decoded(*values):
    encoded = [v if v is None or isinstance(v, bytes) else json.dumps(v).encode() for v in values]
    stamp = int(RECEIVED.timestamp() * 1000)
    records = [SimpleNamespace(offset=n, timestamp=stamp, value=v) for n, v in enumerate(encoded)]
    return decode(records)


def decode(records):
    (step,) = decoding.decode_in_steps(records, 0)
    return step.batch, step.rejects


def test_a_gas_that_was_not_measured_is_missing_and_zero_is_zero():
    batch, rejects = decoded(GOOD | {"ch4": None})
    assert rejects == []
    np.testing.assert_equal(batch.readings.gases[0, :5], [41.5, np.nan, np.nan, np.nan, 0])


def test_one_moment_in_two_zones_is_one_time():
    batch, _ = decoded(
        *(GOOD | {"time": f"2026-03-01T{t}"} for t in ("08:00:00.000001Z", "13:30:00.000001+05:30"))
    )
    assert batch.readings.time_us.tolist() == [1_772_352_000_000_001] * 2


@pytest.mark.parametrize("count", [1, 15, 16, 300])
@pytest.mark.parametrize(
    "odd", ["2026-03-01T08:00:00+05:30", "2026-03-01T08:00:00.5Z", "1969-12-31T23:59:59Z"]
)
def test_times_are_exact_among_any_number_of_ordinary_ones(count, odd):
    times = [GOOD["time"]] * (count - 1) + [odd]
    batch, _ = decoded([GOOD | {"time": time} for time in times])
    assert [m.time for m in batch.messages()] == list(map(datetime.fromisoformat, times))


@pytest.mark.parametrize("depth", range(10_000, 80_000, 10_000))
def test_deep_nesting_is_rejected_at_any_depth(depth):
    batch, rejects = decoded(b"[%b1%b]" % (b'{"a":' * depth, b"}" * depth), GOOD)
    assert (len(batch), len(rejects)) == (1, 1)


def test_a_close_cannot_name_more_kinds_than_there_are():
    close = GOOD | {"source": "close", "remark": "Ana: done", "kinds": ["level"] * 6}
    assert "kinds" in decoded(close)[1][0].reason


def test_one_name_in_two_namespaces_is_two_units():
    batch, _ = decoded([GOOD, GOOD | {"namespace": "trial"}], GOOD)
    assert batch.units == [("live", "north-t1"), ("trial", "north-t1")]
    assert batch.readings.unit.tolist() == [0, 0, 1]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "extra",
    [{"moisture": 3.8}, {"h2o": float("nan")}, {"note": "co: NaN, sorry"}, {"h2_rate": 1}],
    ids=str,
)
def test_extra_fields_are_ignored(extra, packed):
    for _ in range(2):  # The second time, the decoder has met the field.
        batch, rejects = decoded([GOOD | extra] if packed else GOOD | extra)
        assert (batch.readings.gases[:, 0].tolist(), rejects) == ([41.5], [])


def test_a_field_that_was_harmless_once_is_still_checked():
    assert decoded(GOOD | {"data": 1, "h2_value": 41.5})[1] == []
    for flaw in ({"data": {"c2h4": 300}}, {"h2": None, "H2": 300}):
        assert len(decoded(GOOD | flaw)[1]) == 1


@pytest.mark.parametrize(
    "extra",
    [
        *(
            {name: 80}
            for name in ("n2_value", "dga.N2", "dissolvedNitrogen", "nitrogeno", "nitrogn")
        ),
        *({name: "test"} for name in ("namspace", "name_space", "soruce", "back_fill")),
        {"gases": {"n2": 80}},
    ],
    ids=str,
)
def test_a_field_that_was_meant_as_one_of_ours_is_not_dropped_in_silence(extra):
    batch, (reject,) = decoded(GOOD | extra)
    assert len(batch.readings) == 0
    assert f"`{next(iter(extra))}`" in reject.reason


@pytest.mark.parametrize(
    "field", ["h2_raw", "n2_limit", "o2_n2", "methanol", "resource", "source_id", "name", "config"]
)
def test_fields_that_only_resemble_ours_are_ignored(field):
    assert decoded(GOOD | {field: 1})[1] == []


@pytest.mark.parametrize("bad", [-300, 1e9, 10**400, "n/a", float("nan"), [1], True, None], ids=str)
@pytest.mark.parametrize("field", ["water", "oil_temperature", "load", "Water"])
def test_a_bad_value_beside_the_gases_costs_only_itself(field, bad):
    batch, rejects = decoded([GOOD | {field: bad}, GOOD | {"water": 7, "load": 0.8}])
    assert (batch.readings.gases[:, 0].tolist(), rejects) == ([41.5, 41.5], [])
    np.testing.assert_equal(batch.readings.oil, [[np.nan] * 3, [7, np.nan, 0.8]])


def test_names_that_look_the_same_are_one_unit():
    names = ["Süd T1", " Süd T1 ", "Su\u0308d T1", "\ufeffSüd\u00a0T1\u200b"]
    batch, rejects = decoded(*(GOOD | {"transformer": name} for name in [*names, "süd T1"]))
    assert (batch.readings.transformers, rejects) == (["Süd T1", "süd T1"], [])


def test_a_reject_names_its_unit_and_cause():
    _, rejects = decoded(GOOD | {"h2": -1}, GOOD | {"time": "2030-01-01T00:00:00Z"}, b"{")
    assert [(r.transformer, r.cause) for r in rejects] == [
        ("north-t1", "malformed"),
        ("north-t1", "future time"),
        (None, "malformed"),
    ]


FLAWS = [
    ({"h2": -1}, ">= 0.0 - at `$.h2`"),
    ({"h2": float("inf")}, "Not a valid reading"),
    ({"h2": float("nan")}, "Not a valid reading"),
    ({"h2": 2e6}, "<= 1000000.0 - at `$.h2`"),
    ({"h2": "12"}, "got `str` - at `$.h2`"),
    ({"C2H4": 300}, "unknown field `C2H4`"),
    ({"c2h4 ": 300}, "unknown field `c2h4 `"),
    ({"C₂H₄ (ppm)": 300}, "unknown field `C₂H₄ (ppm)`"),
    ({"ethylene_ppm": 300}, "unknown field `ethylene_ppm`"),
    ({"remark": "cut off in an emoji \ud83d"}, "Not a valid reading"),
    ({"transformer": "\udc00"}, "surrogate"),
    ({"time": "2026-03-01T08:00:00"}, "timezone"),
    ({"time": "2026-03-01T09:11:00Z"}, "in the future"),
    ({"time": "0001-01-01T00:00:00+10:00"}, "before 1900"),
    ({"transformer": "x" * 201}, "1 to 200 characters"),
    ({"transformer": "a\0b"}, "control characters"),
    ({"namespace": " "}, "namespace name"),
    ({"source": "acknowledge"}, "who recorded it"),
]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("flaw", "reason"), FLAWS)
def test_a_bad_reading_is_rejected_with_its_reason_and_its_neighbours_go_on(flaw, reason, packed):
    readings = [GOOD | {"h2": 1}, GOOD | flaw, GOOD | {"h2": 3}]
    batch, (rejected,) = decoded(readings) if packed else decoded(*readings)
    assert batch.readings.gases[:, 0].tolist() == [1, 3]
    assert reason in rejected.reason


@pytest.mark.parametrize(
    "value",
    [
        *(None, b"", b"\xff\xfe", b"{", b"7", b"[" * 100_000, b" " * (MAX_MESSAGE_BYTES + 1)),
        *(b"[1,2,3]", b"[NaN,", b"[NaN] 7", b"[NaN 7]", b"]"),
    ],
    ids=lambda value: repr(value)[:12],
)
def test_what_is_not_a_reading_is_kept_byte_for_byte(value):
    batch, (rejected,) = decoded(value, GOOD)
    assert (len(batch.readings), rejected.payload) == (1, value or b"")


def test_scraps_in_an_array_share_one_reject():
    batch, (rejected,) = decoded([0, {}, GOOD, *[None] * 50_000])
    assert len(batch.readings) == 1
    assert json.loads(rejected.payload) == [0, {}, *[None] * 50_000]


def test_a_redelivered_bad_message_has_the_same_id():
    assert decoded(b"{")[1][0].id == decoded(b"{", b"{")[1][0].id != decoded(b"{", b"{")[1][1].id


def test_published_readings_decode_to_the_same_columns():
    event = GOOD | {"source": "degassing", "remark": "Oil crew: yearly"}
    original = decoded([GOOD | {"co": 0.1 + 0.2}, event])[0].readings
    again = decoded(msgspec.json.encode(as_messages(original, "live")))[0].readings
    np.testing.assert_equal(
        (again.gases, again.time_us, again.source, again.remarks),
        (original.gases, original.time_us, original.source, {1: "Oil crew: yearly"}),
    )


anything = st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.just([{}])
fields = st.sampled_from([*GOOD, "source", "namespace", "remark", "backfill", "H2"]) | st.text()
mutants = st.dictionaries(fields, anything, max_size=2).map(lambda changes: GOOD | changes)
spliced = st.builds(
    lambda at, noise: json.dumps(GOOD).encode()[:at] + noise + json.dumps(GOOD).encode()[at + 1 :],
    st.integers(1, 80),
    st.binary(max_size=3),
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(mutants | spliced, min_size=1, max_size=4))
def test_every_message_is_accepted_or_rejected(values):
    batch, rejects = decoded(*values)
    assert len(batch.readings) + len(rejects) == len(values)
    gases = batch.readings.gases
    assert ((gases >= 0) & np.isfinite(gases) | np.isnan(gases)).all()
    assert msgspec.json.decode(msgspec.json.encode(rejects), type=list[RejectMessage]) == rejects
    assert not any("\0" in rejected.reason for rejected in rejects)  # PostgreSQL refuses it.


@pytest.mark.parametrize("seed", range(20))
def test_steps_of_any_size_give_each_unit_the_rows_that_it_would_get_one_by_one(seed, monkeypatch):
    random = Random(seed)
    changes = [
        *({"transformer": name} for name in ("a", "b", " a", "", "c\u200b")),
        *(
            {"namespace": "trial"},
            {"h2": -1},
            {"water": 7},
            {"dgawatch_load": 3},
            {"backfill": True},
        ),
        *({"source": "close", "remark": "Ana: done", "kinds": ["level"]}, {"gateway": "x"}),
        {"time": "2031-01-01T00:00:00Z"},
    ]
    readings = [
        GOOD | {"ch4": number} | random.choice(changes) | random.choice([{}, *changes])
        for number in range(60)
    ]
    stamp = int(RECEIVED.timestamp() * 1000)
    records = [
        SimpleNamespace(offset=number, timestamp=stamp, value=json.dumps(pack).encode())
        for number, pack in enumerate(batched(readings, random.randint(1, 3), strict=False))
    ]

    def by_unit(batches):
        messages = [message for batch in batches for message in batch.messages()]
        return sorted(messages, key=lambda message: (message.namespace, message.transformer))

    singly = [decode([record]) for record in records]
    for name, most in (("LOT_BYTES", 600), ("STEP_ROWS", 30), ("STEP_UNITS", 6)):
        monkeypatch.setattr(decoding, name, random.randint(1, most))
    steps = list(decoding.decode_in_steps(records, 0))
    assert [record for step in steps for record in step.records] == records
    assert by_unit(step.batch for step in steps) == by_unit(batch for batch, _ in singly)
    assert [r for step in steps for r in step.rejects] == [r for _, own in singly for r in own]
    assert all(set(s.batch.readings.unit) == set(range(len(s.batch.units))) for s in steps)
