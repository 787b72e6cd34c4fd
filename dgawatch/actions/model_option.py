"""Find the model that `--model` names."""

from pathlib import Path

from dgawatch.settings import load_settings
from models.errors import DgawatchError
from models.learning.model import Model, decode_model, default_model


def chosen_model(choice: str | None) -> Model:
    if choice is None:
        return default_model()
    if choice != "live":
        return decode_model(Path(choice).read_bytes(), choice)

    from stream.stores.database import connect, has_table
    from stream.stores.model_store import stored_live_model, versions_locked

    with connect(load_settings()) as connection:
        if not has_table(connection, "models"):
            raise DgawatchError("This database has no live model. Start `dgawatch up`.")
        with versions_locked(connection):
            return stored_live_model(connection)
