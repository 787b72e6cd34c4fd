"""The slips for which a file is kept out of live history."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from dgawatch.actions.site import did_you_mean
from dgawatch.files.fleet_file import MOST_NAMES
from dgawatch.files.names import Unit
from models.errors import DgawatchError
from models.gases import GASES
from models.names import bare_name, clean_name, parent_and_compartment
from models.readings import HOUR_US, SECOND_US, Readings, Source, to_datetime
from models.units import Fleet
from stream.kafka.decoding import CLOCK_TOLERANCE_US
from stream.messages import UnitKey

WIDEST_SHIFT_US = 26 * HOUR_US
"""Between the furthest two time zones."""
FEWEST_SHIFTED = 10


def refuse_future(readings: Readings) -> None:
    """Workers would reject these rows, and the likely cause puts the others' times out too."""
    if ahead := (readings.time_us > time.time() * SECOND_US + CLOCK_TOLERANCE_US).sum():
        raise DgawatchError(
            f"Nothing was published: {ahead:,} of the readings are in the future, up to "
            f"{to_datetime(readings.time_us.max()):%Y-%m-%d %H:%M} UTC. Give --timezone or "
            "--date-order, or correct those rows."
        )


def unlisted_sites(units: list[Unit], fleet: Fleet, loaded: dict[str, str]) -> dict[str, str]:
    """Return the sites of units that take a name with none. No name may get two sites' files."""
    sites = {}
    for unit in units:
        if unit.own_name and unit.site and not fleet.settings_for(unit.name).site:
            sites[unit.name] = unit.site
            if bare_name(earlier := loaded.get(unit.name, unit.site)) != bare_name(unit.site):
                raise DgawatchError(
                    f"Nothing was published: the file has {unit.own_name!r}, and {unit.name!r} in "
                    f"live history has had a file from the site {earlier!r}. Say which site "
                    f"{unit.name!r} is at: give it a `site` in the fleet file, or run `dgawatch "
                    "rename` to put the site in its name. If the earlier load was the wrong one, "
                    "`undo` it."
                )
    return sites


def refuse_unproven_sites(sites: Mapping[str, str], unproven: Collection[str]) -> None:
    """`unproven` have a history that no site's file is known to be part of."""
    for name, site in sites.items():
        if name in unproven:
            raise DgawatchError(
                f"Nothing was published: the file's {name!r} is at {site!r}, and nothing says "
                f"where the {name!r} in live history is. Give it a `site` in the fleet file, and "
                "run `dgawatch fleet apply`."
            )


def refuse_strangers(names: list[str], fleet: Fleet, stored: Collection[str]) -> None:
    """A misspelt name would start a second history, with the default limits."""
    known = {*fleet.transformers, *stored}
    spellings = defaultdict(list)
    for name in [*known, *(name for name in names if name not in known)]:
        spellings[bare_name(name)].append(name)
    parents = {found[0] for found in map(parent_and_compartment, known) if found}

    def is_doubtful(name: str) -> bool:
        is_unlisted = fleet.transformers and not _is_first_compartment(name, known, parents)
        return bool(is_unlisted or spellings[bare_name(name)][1:])

    strangers = [name for name in names if name not in known and is_doubtful(name)]
    problems = []
    for name in strangers[:MOST_NAMES]:
        if twins := [other for other in spellings[bare_name(name)] if other != name]:
            how = "spaces" if clean_name(twins[0]) == name else "case or punctuation"
            problems.append(f"{name!r} differs from {twins[0]!r} only in {how}.")
        else:
            problems.append(f"{name!r} is not in the fleet file.{did_you_mean(name, known)}")
    if problems:
        more = [f"There are {len(strangers) - MOST_NAMES:,} more."] * (len(strangers) > MOST_NAMES)
        advice = (
            "Correct the file, or give --transformer NAME. If they are new, add --new-names, or "
            "list them and run `dgawatch fleet apply`."
        )
        raise DgawatchError("\n".join(["Nothing was published:", *problems, *more, advice]))


def _is_first_compartment(name: str, known: Collection[str], parents: Collection[str]) -> bool:
    """A known transformer's tap changer is no misspelling, unless history has one already."""
    parent, _ = parent_and_compartment(name) or (None, None)
    return parent in known and parent not in parents


def refuse_shifted(new: pl.DataFrame, past: pl.DataFrame, keys: Sequence[UnitKey]) -> None:
    """Readings that history has in another time zone would be stored twice."""

    def telling(rows: pl.DataFrame) -> pl.DataFrame:
        monitored = rows.filter(pl.col("source") == Source.monitor.value)
        prints = monitored.select("unit", "time", gases=pl.struct("unit", *GASES).hash())
        return prints.filter(pl.col("gases").is_unique())

    pairs = telling(new).join(telling(past), ["unit", "gases"], suffix="_then")
    shifts = pairs.select("unit", shift=pl.col("time") - pl.col("time_then"))
    near = shifts.filter(pl.col("shift").abs().is_between(1, WIDEST_SHIFT_US))
    counted = near.group_by("unit", "shift").len().filter(pl.col("len") >= FEWEST_SHIFTED)
    if len(counted):
        unit, shift_us, count = counted.sort("len", "unit", "shift").row(-1)
        raise DgawatchError(
            f"Nothing was published: history has {count:,} of these readings of {keys[unit][1]!r} "
            f"already, {abs(shift_us) / HOUR_US:g} h {'earlier' if shift_us > 0 else 'later'}. One "
            "of the two has the wrong time zone. If it is this file, give --timezone. If it is an "
            "earlier load, `undo` that first."
        )
