"""Short ways to write a file and to look at what was read."""

from models.readings import to_datetime

FIVE = "H2,CH4,C2H6,C2H4,C2H2"


def five(rows):
    return rows.gases[:, :5].tolist()


def names(rows):
    return [rows.transformers[unit] for unit in rows.unit]


def times(readings):
    return [f"{to_datetime(time):%Y-%m-%d %H:%M:%S}" for time in readings.time_us]


def dated(*cells, header="Date"):
    return f"{header};H2;CH4\n" + "".join(f"{cell};{n};1\n" for n, cell in enumerate(cells))
