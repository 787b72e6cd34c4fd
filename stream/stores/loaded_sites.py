"""Which site's files have been loaded into a transformer whose name does not say."""

import psycopg


def loaded_sites(connection: psycopg.Connection) -> dict[str, str]:
    """Return each such transformer's site. A load that was taken back does not count."""
    return dict(
        connection.execute(
            "SELECT transformer, site FROM loaded_sites LEFT JOIN changes ON id = change "
            "WHERE in_force IS NOT false"
        ).fetchall()
    )


def add_loaded_sites(
    connection: psycopg.Connection, sites: dict[str, str], change: int | None
) -> None:
    connection.execute(
        "INSERT INTO loaded_sites SELECT unnest(%s::text[]), unnest(%s::text[]), %s::integer "
        "EXCEPT SELECT * FROM loaded_sites",
        [list(sites), list(sites.values()), change],
    )
