"""SQL that writes rows of the `readings` view to the two tables under it."""

from models.gases import FAULTS, JUDGED_GASES
from models.verdicts import Quality, Status
from stream.messages import MEASURED

RATES = [f"{gas}_rate" for gas in JUDGED_GASES]
PROBABILITIES = [f"p_{fault.lower()}" for fault in FAULTS]
ROUNDED = [*RATES, *PROBABILITIES]
CODED = {
    "status": list(Status.__members__),
    "quality": list(Quality.__members__),
    "fault": list(FAULTS),
}
"""In `monitored`, each is its place in its list, from 1."""
USUALLY_FIRST = ("status", "quality")
"""Their first name is stored as NULL, which takes no room."""
ASSESSED = ["model_version", *RATES, *PROBABILITIES, *CODED, "ieee_status"]
GIVEN = ["transformer_id", "time", "load_id", *MEASURED]
SMALL_VERSIONS = 32_000


def names_of(column: str) -> str:
    return f"'{{{','.join(CODED[column])}}}'::text[]"


def code_of(column: str, name: str) -> str:
    return f'{CODED[column].index(name) + 1}::"char"'


def packed(columns: list[str]) -> dict[str, str]:
    """Return the columns of `monitored` that hold these, each with its SQL for a row `new`."""
    found = {}
    for column in columns:
        value = f"new.{column}"
        if column in CODED:
            place = f"array_position({names_of(column)}, {value})"
            value = (f"nullif({place}, 1)" if column in USUALLY_FIRST else place) + '::"char"'
        elif column == "ieee_status":
            value = f'{value}::integer::"char"'
        elif small := _small(column):
            found[f"{column}_small"], value = small, f"CASE WHEN {small} IS NULL THEN {value} END"
        found[column] = value
    return found


def _small(column: str) -> str | None:
    if column == "model_version":
        return f"CASE WHEN new.{column} < {SMALL_VERSIONS} THEN new.{column} END"
    if column in ROUNDED:
        return f"rounded_thousandths(new.{column})"
    return f"exact_thousandths(new.{column})" if column in MEASURED else None


def making_quarters(rows: str) -> str:
    quarters = f"SELECT DISTINCT date_trunc('quarter', time) FROM {rows} WHERE source = 'monitor'"
    return f"SELECT make_quarter(quarter) FROM ({quarters}) AS needed (quarter)"


def insertions(where: str = "true", more: tuple[str, ...] = ()) -> str:
    """Return two WITH queries that put in the rows of `new`, where their places are free.

    `into_monitored` returns `transformer_id` and `time`, and `into_samples` returns `arrival`.
    `more` are other columns of `samples` that `new` has.
    """
    small, plain = packed(GIVEN + ASSESSED), ", ".join([*GIVEN, *ASSESSED, "source", *more])
    return f"""
    into_monitored AS (
        INSERT INTO monitored ({", ".join(small)}) SELECT {", ".join(small.values())} FROM new
        WHERE source = 'monitor' AND {where} ON CONFLICT DO NOTHING RETURNING transformer_id, time
    ), into_samples AS (
        INSERT INTO samples ({plain}) OVERRIDING SYSTEM VALUE SELECT {plain} FROM new
        WHERE source <> 'monitor' AND {where} ON CONFLICT DO NOTHING RETURNING arrival
    )"""
