"""Move readings from the spool to Kafka, oldest first."""

import logging
import time
from typing import NoReturn

from models.errors import DgawatchError
from stream.kafka.publisher import Publisher
from stream.settings import Settings
from stream.sources.spool import Spool

log = logging.getLogger(__name__)

READINGS_PER_FLUSH = 2000
RETRY_SECONDS = 2


def forward(spool: Spool, settings: Settings) -> NoReturn:
    """Forget a reading only once Kafka has it. A crash between the two repeats it, harmlessly."""
    failing = False
    while True:
        try:
            with Publisher(settings) as publisher:
                while True:
                    spool.has_news.clear()
                    while unsent := spool.oldest(READINGS_PER_FLUSH):
                        for _, transformer, message in unsent:
                            publisher.send(transformer, message)
                        publisher.flush()
                        spool.forget_through(unsent[-1][0])
                    if failing:
                        log.info("Kafka has accepted every reading that was kept on disk.")
                    failing = False
                    spool.has_news.wait()
        except DgawatchError as error:
            if not failing:
                log.warning("%s Readings are kept on disk meanwhile.", error)
            failing = True
            time.sleep(RETRY_SECONDS)
