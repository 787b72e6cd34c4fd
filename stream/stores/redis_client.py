"""Connect to Redis."""

from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from models.errors import DgawatchError
from stream.settings import Settings


def connect_redis(settings: Settings) -> redis.Redis:
    try:
        # After a bare / ? or # in a password, its start is taken for the server, which errors name.
        if "@" in "".join(urlsplit(settings.redis_url)[2:]):
            raise ValueError
        return redis.Redis.from_url(
            settings.redis_url,
            socket_timeout=10,
            socket_connect_timeout=2,
            retry=Retry(NoBackoff(), 0),  # Callers decide what is safe to repeat.
        )
    except ValueError:  # Its text may quote the password.
        raise DgawatchError(
            "redis_url is not valid. Write redis://:PASSWORD@HOST:PORT/0, or rediss:// for TLS, "
            "with special characters percent-encoded."
        ) from None
