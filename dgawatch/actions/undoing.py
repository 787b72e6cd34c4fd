"""Take back any change: a load, a correction, a rename, new settings, or an undo."""

import shutil
from contextlib import suppress
from pathlib import Path

import psycopg

from dgawatch.actions.fleet_settings import store_version, wait_for_settings
from dgawatch.actions.renaming import follow_rename
from dgawatch.actions.site import Site, require_author
from dgawatch.files.fleet_file import fleet_text
from dgawatch.output import say
from models.errors import DgawatchError
from stream.retraining.cases import follow_change
from stream.settings import Settings
from stream.stores.changes import Change, add_change, ask_to_judge, read_changes
from stream.stores.edits import IS_LOGGED, changed_units, put_in, take_out
from stream.stores.fleet_store import stored_fleet
from stream.stores.starting_states import require_kept

ABSENT = f"""
SELECT count(*) FROM changed_readings logged
WHERE change = %s AND added = %s AND NOT EXISTS (SELECT FROM readings WHERE {IS_LOGGED})
"""
LATER_CHANGES = """
SELECT max(change) FROM changed_readings JOIN changes ON id = change
WHERE change > %s AND change <> %s AND in_force AND (transformer_id, time) IN (
    SELECT transformer_id, time FROM changed_readings WHERE change = %s
)
"""


def undo(settings: Settings, number: int, by: str, reason: str) -> Change:
    require_author(by, reason)
    with Site(settings) as site:
        with site.changing() as database:
            if not (undone := read_changes(database, [number]).get(number)):
                raise DgawatchError(f"There is no change {number}. `dgawatch changes` lists them.")
            if not undone.in_force:
                raise DgawatchError(f"Change {number} has already been taken back.")
            summary = f"undo of change {number}, {undone.summary}"
            change = add_change(database, "undo", summary, by, reason, undoes=number)
            _turn_over(database, undone)
            versions = database.execute(
                "SELECT text FROM fleet_versions WHERE change = %s", [number]
            )
            if version := versions.fetchone():
                restored = _undo_settings(database, change, undone, version[0])
                about_file = _restore_file(settings.fleet_file, version[0], restored)
            else:
                _undo_rows(site, change, undone)
        if version:
            wait_for_settings(site)
            say(about_file)
    return change


def _turn_over(database: psycopg.Connection, undone: Change) -> None:
    """Taking back an undo puts what it undid in force again, and so on down."""
    database.execute("UPDATE changes SET in_force = NOT in_force WHERE id = %s", [undone.id])
    if undone.undoes:
        _turn_over(database, read_changes(database, [undone.undoes])[undone.undoes])


def _undo_settings(database: psycopg.Connection, change: Change, undone: Change, text: str) -> str:
    latest, in_force = stored_fleet(database)
    if text != in_force:
        raise DgawatchError(f"The settings have changed since. Undo change {latest} first.")
    store_version(database, change, restored := stored_fleet(database, before=undone.id)[1])
    return restored


def _restore_file(path: Path | None, undone: str, restored: str) -> str:
    """`poll` takes its monitors from the file, and the next `fleet apply` would redo the slip."""
    with suppress(OSError, DgawatchError):
        if path and restored.strip() and fleet_text(path) == undone:
            kept = shutil.copy(path, f"{path}.undone")
            path.write_text(restored, encoding="utf-8")
            return f"{path} is put back too. The version that was taken back is in {kept}."
    return (
        "The fleet file is as you left it, and monitors are polled as it says. Edit it too, then "
        "run `fleet apply`."
    )


def _undo_rows(site: Site, change: Change, undone: Change) -> None:
    database = site.database
    if undone.action == "load":
        if database.execute("SELECT FROM dropped_loads WHERE change = %s", [undone.id]).rowcount:
            raise DgawatchError(
                "Nothing was changed: retention has dropped some of that load. `retract` the rest."
            )
        take_out(database, change.id, "load_id = %s", [undone.id])
    else:
        _require_present(database, change, undone, added=True)
        logged = f"SELECT FROM changed_readings logged WHERE change = %s AND added AND {IS_LOGGED}"
        units = list(changed_units(database, undone.id))
        where = f"transformer_id = ANY(%s) AND EXISTS ({logged})"
        take_out(database, change.id, where, [units, undone.id])
        put_in(database, change.id, undone.id, {})
        _require_present(database, change, undone, added=False)
    renames = "SELECT new_name, old_name, findings, start_before FROM renames WHERE change = %s"
    if rename := database.execute(renames, [undone.id]).fetchone():
        follow_rename(site, change, *rename)
    else:
        require_kept(database, change.id)
        follow_change(database, change.id)
        ask_to_judge(database, changed_units(database, change.id), change.id)


def _require_present(
    database: psycopg.Connection, change: Change, undone: Change, added: bool
) -> None:
    """History must hold all that the change put in, and afterwards all that it took out."""
    [(absent,)] = database.execute(ABSENT, [undone.id, added])
    if absent:
        [(later,)] = database.execute(LATER_CHANGES, [undone.id, change.id, undone.id])
        advice = f"Undo change {later} first." if later else "Retract or undo those first."
        problem = "have changed since" if added else "now have others in their place"
        raise DgawatchError(f"Nothing was changed: {absent:,} of its rows {problem}. {advice}")
