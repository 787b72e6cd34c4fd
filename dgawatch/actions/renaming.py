"""Move a transformer's history, findings and alerts to another name."""

from collections.abc import Sequence
from datetime import datetime

import psycopg

from dgawatch.actions.site import Site, require_author
from models.errors import DgawatchError
from models.names import clean_name
from models.readings import NAME_RULE, VALID_NAME
from stream.messages import LIVE
from stream.retraining.cases import Finding
from stream.settings import Settings
from stream.stores.changes import Change, add_change, ask_to_judge, gases_of
from stream.stores.edits import put_in, take_out
from stream.stores.histories import unit_ids
from stream.stores.staleness import Handover
from stream.stores.starting_states import move_start, require_kept, start_of

CONFLICTS = f"""
SELECT count(*) FROM readings old JOIN readings new USING (time, source)
WHERE old.transformer_id = %s AND new.transformer_id = %s AND source <> 'lab'
    AND {gases_of("old")} <> {gases_of("new")}
"""


def rename(
    settings: Settings, old: str, new: str, by: str, reason: str, merge: bool = False
) -> Change:
    require_author(by, reason)
    new = clean_name(new)
    if not VALID_NAME.fullmatch(new) or new.encode(errors="replace").decode() != new:
        raise DgawatchError(f"The new name {NAME_RULE}.")
    with Site(settings) as site, site.changing() as database:
        if (old := site.stored_name(old)) == new:
            raise DgawatchError(f"It is already named {new!r}.")
        fleet = site.fleet()
        if new not in fleet.transformers and fleet.transformers.get(old) not in (
            None,
            fleet.settings_for(new),
        ):
            raise DgawatchError(
                f"Nothing was changed: {new!r} would lose the settings that the fleet file gives "
                f"{old!r}. Add its entry there, run `dgawatch fleet apply`, and then rename."
            )
        database.execute(
            "INSERT INTO transformers (namespace, transformer, kafka_partition) "
            "VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
            [LIVE, new, site.home(new)],
        )
        old_id, new_id = _ids(database, old, new)
        if (exists := _has_history(database, new_id)) and not merge:
            raise DgawatchError(
                f"{new!r} has a history of its own. If they are one transformer, add --merge."
            )
        summary = f"merge of {old} into {new}" if exists else f"rename of {old} to {new}"
        [(conflicts,)] = database.execute(CONFLICTS, [old_id, new_id])
        if conflicts:
            summary += f", whose own values stand in {conflicts:,} conflicting reading(s)"
        change = add_change(database, "rename", summary, by, reason)
        take_out(database, change.id, "transformer_id = %s", [old_id])
        put_in(database, change.id, change.id, {"transformer_id": new_id})
        database.execute(
            "INSERT INTO wrong_values SELECT %s, time, source, gases, change, load_id "
            "FROM wrong_values WHERE transformer_id = %s",
            [new_id, old_id],
        )
        found = database.execute("SELECT sequence FROM cases WHERE transformer = %s", [old])
        follow_rename(
            site, change, old, new, [number for (number,) in found], start_of(database, old_id)
        )
    return change


def follow_rename(
    site: Site, change: Change, old: str, new: str, findings: Sequence[int], start: datetime | None
) -> None:
    """Once the rows have moved, move the findings and any starting state, and judge both."""
    database = site.database
    database.execute(
        "INSERT INTO renames VALUES (%s, %s, %s, %s, %s)", [change.id, old, new, findings, start]
    )
    for number, time, fault, *gases in database.execute(
        "SELECT sequence, time, fault, h2, ch4, c2h6, c2h4, c2h2 FROM cases "
        "WHERE sequence = ANY(%s::bigint[]) AND transformer = %s",
        [findings, old],
    ).fetchall():
        # Its id comes from its name, so that labelling it again still corrects it.
        identity = Finding(gases=gases, fault=fault, transformer=new, time=time).id
        database.execute(
            "UPDATE cases SET transformer = %(name)s, id = CASE WHEN EXISTS "
            "(SELECT FROM cases WHERE id = %(id)s) THEN id ELSE %(id)s END WHERE sequence = %(n)s",
            {"name": new, "id": identity, "n": number},
        )
    old_id, new_id = _ids(database, old, new)
    if start:
        move_start(database, change.id, old_id, new_id, start)
    else:
        require_kept(database, change.id)
    whole = not _has_history(database, old_id)
    alerts = site.open_alerts((LIVE, old)) if whole else []
    ask_to_judge(database, [old_id], change.id, Handover(leaves=whole))
    ask_to_judge(database, [new_id], change.id, Handover(takes=alerts))


def _ids(database: psycopg.Connection, *names: str) -> list[int]:
    ids = unit_ids(database, [(LIVE, name) for name in names])
    return [ids[LIVE, name] for name in names]


def _has_history(database: psycopg.Connection, unit: int) -> bool:
    found = database.execute("SELECT FROM readings WHERE transformer_id = %s LIMIT 1", [unit])
    return bool(found.rowcount or start_of(database, unit))
