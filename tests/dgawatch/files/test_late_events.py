from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_history
from models.readings import Source
from tests.running import monitored, sample, write_rows


def test_an_event_far_down_a_file_keeps_its_source_kinds_and_remark(tmp_path):
    """Without its kinds, the close would end every alert."""
    rows = [row | {"source": ""} for row in monitored("t1", range(400, 48, -1))]
    close = sample("t1", 1, source="close", kinds="level", remark="Ana: accepted")
    readings = read_history(write_rows(tmp_path / "t1.csv", [*rows, close]), ReadOptions())
    assert readings.source.tolist() == [Source.monitor] * len(rows) + [Source.close]
    assert (readings.kinds, readings.remarks) == ({352: ("level",)}, {352: "Ana: accepted"})
