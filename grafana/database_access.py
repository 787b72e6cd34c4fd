"""What Grafana needs in PostgreSQL: a role that can only read, and the limits to draw."""

import psycopg
from psycopg import sql

from models.errors import DgawatchError
from models.gases import JUDGED_GASES
from models.standards.limits import limits_for
from models.units import Fleet

READER = "dgawatch_reader"
# Anyone who may view a dashboard can send any SQL as this role.
GRANTS = """
ALTER ROLE {reader} LOGIN CONNECTION LIMIT 20 PASSWORD {password};
ALTER ROLE {reader} SET statement_timeout = '15s';
ALTER ROLE {reader} SET idle_in_transaction_session_timeout = '15s';
ALTER ROLE {reader} SET default_transaction_read_only = on;
REVOKE TEMPORARY ON DATABASE {database} FROM PUBLIC;
REVOKE CREATE ON SCHEMA public FROM PUBLIC;
GRANT CONNECT ON DATABASE {database} TO {reader};
GRANT USAGE ON SCHEMA public TO {reader};
GRANT SELECT ON ALL TABLES IN SCHEMA public TO {reader};
REVOKE ALL ON logins, fleet_versions FROM {reader};
"""


def admit_reader(connection: psycopg.Connection, password: str) -> None:
    # Hashed here, so that the server's statement log never holds the password.
    hashed = connection.pgconn.encrypt_password(password.encode(), READER.encode()).decode()
    reader, database = sql.Identifier(READER), sql.Identifier(connection.info.dbname)
    try:
        with connection.transaction():
            if not connection.execute("SELECT FROM pg_roles WHERE rolname = %s", [READER]).rowcount:
                connection.execute(sql.SQL("CREATE ROLE {}").format(reader))
            grants = sql.SQL(GRANTS).format(reader=reader, database=database, password=hashed)
            connection.execute(grants)
    except psycopg.errors.InsufficientPrivilege:
        raise DgawatchError(
            f"The user in postgres_url may not set up the role {READER}. Give that user CREATEROLE."
        ) from None


def record_limits(connection: psycopg.Connection, fleet: Fleet) -> None:
    # An unlisted compartment is known by its name, and has no main tank's limits.
    stored = (name for (name,) in connection.execute("SELECT transformer FROM transformers"))
    units = {name: fleet.settings_for(name) for name in {*fleet.transformers, *stored}}
    exceptions = {name: unit for name, unit in units.items() if unit != fleet.defaults}
    with connection.transaction(), connection.cursor() as cursor:
        cursor.execute("DELETE FROM gas_limits")
        with cursor.copy("COPY gas_limits FROM STDIN") as copy:
            for name, unit in [(None, fleet.defaults), *exceptions.items()]:
                limits = limits_for(unit)
                tiers = (limits.caution.tolist(), limits.warning.tolist(), limits.alarm.tolist())
                for row in zip(JUDGED_GASES, *tiers, strict=True):
                    copy.write_row((name, *row))
