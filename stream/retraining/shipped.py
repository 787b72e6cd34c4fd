"""After an upgrade, put the new release's model in the place of an earlier release's."""

from dataclasses import replace

import psycopg

from models.learning.model import decode_model, default_model, encode_model
from stream.stores.model_store import add_live_version, versions_locked


def adopt_shipped_model(connection: psycopg.Connection) -> None:
    """Do it once for each shipped model, so that a rollback stands. A site's own model stays."""
    shipped = default_model()
    with versions_locked(connection):
        untaught = connection.execute(
            "SELECT live, model::text FROM models WHERE site_cases = 0"
        ).fetchall()
        stored = (decode_model(text, "A model in PostgreSQL") for _, text in untaught)
        known = {encode_model(replace(model, version=shipped.version)) for model in stored}
        if any(live for live, _ in untaught) and encode_model(shipped) not in known:
            add_live_version(connection, shipped, 0, None, None)
