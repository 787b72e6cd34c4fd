"""What goes into history comes out the same, by whichever route it is packed."""

from dataclasses import replace

import numpy as np
import pytest

from models.engine.judge import judge
from models.engine.state import new_states
from models.gases import FAULTS, RATIOS, three_ratios
from models.learning.model import default_model
from models.readings import DAY_US, EARLIEST_US, Readings
from models.units import Fleet
from models.verdicts import Quality, Status
from stream.archive.archiver import DECODERS
from stream.archive.history import History
from stream.kafka.topics import ASSESSMENTS
from stream.messages import MEASURED
from stream.stores.changes import add_change
from stream.stores.database import connect
from stream.stores.edits import put_in, take_out
from stream.stores.reading_tables import PROBABILITIES, RATES
from stream.worker.results import assessment_messages

ROWS = 400


@pytest.mark.parametrize("version", [3, 40_000])
def test_every_value_comes_back_exactly(settings, version):
    random = np.random.default_rng(version)
    values = 10 ** random.uniform(-4, 6, (ROWS, len(MEASURED)))
    for decimals in range(5):
        values = np.where(random.random(values.shape) < 0.25, values.round(decimals), values)
    values[random.random(values.shape) < 0.2] = np.nan
    values[:, -2] = (values[:, -2] % 100 - 40).round(4)  # The temperature.
    times = np.sort(random.integers(9000 * DAY_US, 12_000 * DAY_US, ROWS))
    times[0] = EARLIEST_US
    source = (random.random(ROWS) < 0.2).astype(np.uint8)
    readings = Readings(
        ["a"], np.zeros(ROWS, np.int32), times, values[:, :9], source, oil=values[:, 9:]
    )
    _, assessed, _ = judge(new_states(1), readings, default_model(), Fleet())
    assessed = replace(
        assessed,
        weekly_rates=(random.normal(size=(ROWS, 7)) * 30).astype(np.float32),
        quality=random.integers(len(Quality), size=ROWS).astype(np.uint8),
    )
    sent = assessment_messages([("live", "a")], readings, assessed, version, 7)
    messages = [(0, DECODERS[ASSESSMENTS](message)) for message in sent]

    with connect(settings) as database:

        def stored(*columns):
            query = f"SELECT {', '.join(columns)} FROM readings ORDER BY time"
            return database.execute(query).fetchall()

        history = History(database)
        assert history.add_assessments(messages) == []
        np.testing.assert_array_equal(np.array(stored(*MEASURED), float), values)
        np.testing.assert_allclose(np.array(stored(*RATES)), assessed.weekly_rates, atol=0.00051)
        named = np.array(stored(*PROBABILITIES), float)
        np.testing.assert_allclose(named, assessed.probabilities, atol=0.00051)
        ratios = np.array(stored(*RATIOS), float)
        np.testing.assert_allclose(ratios, three_ratios(readings.gases), rtol=1e-5)
        assert stored("status", "quality", "fault", "ieee_status", "model_version", "load_id") == [
            (Status(s).name, Quality(q).name, FAULTS[f] if f >= 0 else None, i or None, version, 7)
            for s, q, f, i in zip(
                assessed.status, assessed.quality, assessed.fault, assessed.ieee_status, strict=True
            )
        ]

        before = stored("*"), set(database.execute("TABLE monitored"))
        assert history.add_assessments(messages) == []
        change = add_change(database, "retract", "", "Ana", "")
        assert take_out(database, change.id, "true", []) == ROWS and not stored("time")
        # Or the plans that follow are quadratic.
        [(plan,), *_] = database.execute("EXPLAIN SELECT FROM changed_readings WHERE NOT added")
        assert f"rows={ROWS} " in plan
        assert put_in(database, change.id, change.id, {}) == ROWS
        assert (stored("*"), set(database.execute("TABLE monitored"))) == before
