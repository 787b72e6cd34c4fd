"""Start a service afresh when `fleet apply` changes what it read at its start."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import redis

from dgawatch.output import say
from models.errors import DgawatchError
from stream.settings import Settings
from stream.stores.fleet_store import FLEET_KEY
from stream.stores.redis_client import connect_redis


def on_new_settings(settings: Settings, action: Callable[[], object]) -> None:
    """Call `action` in the background for each version. A machine without Redis sees none."""

    def watch() -> None:
        client, known = connect_redis(settings), None
        while True:
            with suppress(redis.RedisError, DgawatchError):
                if (version := client.hget(FLEET_KEY, "version")) not in (None, known):
                    known = version
                    action()
            time.sleep(1)

    threading.Thread(target=watch, daemon=True).start()


def restart_if_changed(settings: Settings, at_start: object, read: Callable[[], object]) -> None:
    def restart() -> None:
        if read() != at_start:
            say("The fleet file has changed. Starting again.")
            os.execv(sys.executable, sys.orig_argv)

    on_new_settings(settings, restart)
