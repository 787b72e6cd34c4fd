"""Wait out the failures that mend themselves, such as a server restarting."""

import logging
from collections.abc import Callable
from typing import Any

import psycopg
import redis
from tenacity import retry, retry_if_exception_type, wait_fixed

from stream.kafka.clients import KafkaUnavailable
from stream.stores.database import DatabaseUnavailable

log = logging.getLogger(__name__)


OUTAGES = (KafkaUnavailable, DatabaseUnavailable, psycopg.OperationalError, redis.RedisError)


def patience(*errors: type[Exception], seconds: float = 0.5, then: str = "Trying again") -> Any:
    """Return a decorator that repeats a function, or a coroutine, until these errors cease."""

    def warn(state: Any) -> None:
        if state.attempt_number % 60 == 1:
            error = state.outcome.exception()
            log.warning("%s. %s.", (str(error) or error.__doc__ or "").rstrip("."), then)

    return retry(retry=retry_if_exception_type(errors), wait=wait_fixed(seconds), before_sleep=warn)


def patiently[Result](action: Callable[[], Result]) -> Result:
    return patience(*OUTAGES)(action)()
