"""Connect to PostgreSQL and bring its schema up to date."""

from importlib.resources import files
from typing import TYPE_CHECKING

import psycopg
from psycopg.conninfo import conninfo_to_dict

from models.errors import DgawatchError
from stream.settings import Settings
from stream.stores.hangs import Watch, open_watched

if TYPE_CHECKING:
    import polars

MIGRATION_LOCK = 0xD6A0001


class DatabaseUnavailable(DgawatchError):
    """PostgreSQL could not be reached."""


def connect(settings: Settings) -> psycopg.Connection:
    """Return a connection in autocommit mode, whose times are in UTC."""
    try:
        # After a bare @ or / in a password, the rest is taken for the server, which errors name.
        parts = conninfo_to_dict(settings.postgres_url)
        if any("@" in str(parts.get(part)) for part in ("host", "port", "dbname")):
            raise psycopg.ProgrammingError
        return open_watched(settings.postgres_url)
    except psycopg.ProgrammingError:  # Its text would quote the URL, password and all.
        raise DgawatchError(
            "postgres_url is not valid. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with special characters percent-encoded."
        ) from None
    except psycopg.OperationalError as error:
        raise DatabaseUnavailable(
            f"PostgreSQL failed ({str(error).splitlines()[0]}). Start `dgawatch up`, or check "
            "postgres_url."
        ) from None


def read_columns(settings: Settings, query: str, seconds: int = 0) -> polars.DataFrame:
    """Return a large result, within `seconds` if given.

    Making Python objects of its rows would take ten times as long.
    """
    import polars
    from adbc_driver_postgresql import dbapi

    watch = Watch(settings.postgres_url)

    def read() -> polars.DataFrame:
        with dbapi.connect(watch.conninfo) as connection, connection.cursor() as cursor:
            cursor.execute("SET jit = off").execute(f"SET statement_timeout = '{seconds}s'")
            return polars.DataFrame(cursor.execute(query).fetch_arrow())

    try:
        return watch.wait_for(read)
    except (dbapi.Error, psycopg.OperationalError, polars.exceptions.PolarsError) as error:
        raise DatabaseUnavailable(f"PostgreSQL failed ({str(error).splitlines()[0]}).") from None


def has_table(connection: psycopg.Connection, name: str) -> bool:
    [(found,)] = connection.execute("SELECT to_regclass(%s) IS NOT NULL", [name])
    return found


def migrate(connection: psycopg.Connection) -> None:
    """Apply, in one transaction, the numbered scripts that this database has not had."""
    folder = files("stream.stores") / "migrations"
    scripts = {int(script.name[:3]): script for script in folder.iterdir()}
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
        connection.execute("CREATE TABLE IF NOT EXISTS migrations (version integer PRIMARY KEY)")
        applied = {version for (version,) in connection.execute("SELECT version FROM migrations")}
        if newer := applied - scripts.keys():
            raise DgawatchError(
                f"The database has schema version {max(newer)}, from a newer dgawatch. Upgrade."
            )
        for version in sorted(scripts.keys() - applied):
            connection.execute(scripts[version].read_bytes())
            connection.execute("INSERT INTO migrations VALUES (%s)", [version])
