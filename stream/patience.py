"""Wait out the failures that mend themselves, such as a server restarting."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

import psycopg
import redis

from stream.kafka.clients import KafkaUnavailable
from stream.stores.database import DatabaseUnavailable

log = logging.getLogger(__name__)

Result = TypeVar("Result")

RETRY_SECONDS = 0.5
OUTAGES = (KafkaUnavailable, DatabaseUnavailable, psycopg.OperationalError, redis.RedisError)


def log_retry(attempt: int, error: Exception) -> None:
    if attempt % 60 == 0:
        log.warning("%s Trying again.", str(error).rstrip(".") + ".")


def patiently(action: Callable[[], Result]) -> Result:
    """Repeat the action until no outage stops it."""
    attempt = 0
    while True:
        try:
            return action()
        except OUTAGES as error:
            log_retry(attempt, error)
        attempt += 1
        time.sleep(RETRY_SECONDS)
