"""Model versions: PostgreSQL keeps them all, and Redis holds the live one for the workers."""

import msgspec
import psycopg
import redis

from models.model import Model, decode_model, default_model, encode_model
from stream.database import connect, migrate
from stream.settings import Settings
from stream.state_store import connect_redis

MODEL_KEY = "dgawatch:model"
SIGMA_KEY = "dgawatch:model:smoothing_factors"


def live_model(client: redis.Redis, current: Model | None) -> Model:
    """Return the model in Redis. If Redis has none, keep `current`, or use the shipped one."""
    version = client.hget(MODEL_KEY, "version")
    if version is None or (current and current.version == int(version)):
        return current or default_model()
    text, sigma = client.pipeline().hget(MODEL_KEY, "model").hgetall(SIGMA_KEY).execute()
    factors = {name.decode(): float(value) for name, value in sigma.items()}
    stored = msgspec.json.decode(text) | {"smoothing_factors": factors}
    return decode_model(msgspec.json.encode(stored), "Redis")


def stored_live_model(connection: psycopg.Connection) -> Model:
    connection.execute(
        "INSERT INTO models (version, live, site_cases, model) VALUES (1, true, 0, %s) "
        "ON CONFLICT DO NOTHING",
        [encode_model(default_model()).decode()],
    )
    [(text,)] = connection.execute("SELECT model::text FROM models WHERE live")
    return decode_model(text, "PostgreSQL")


def restore_model(settings: Settings) -> None:
    """Make Redis hold the model that PostgreSQL calls live."""
    with connect(settings) as connection, connect_redis(settings) as client:
        migrate(connection)
        model = stored_live_model(connection)
        stored = msgspec.json.decode(encode_model(model))
        factors = stored.pop("smoothing_factors")
        fields = {"version": model.version, "model": msgspec.json.encode(stored)}
        client.pipeline().hset(MODEL_KEY, mapping=fields).hset(SIGMA_KEY, mapping=factors).execute()
