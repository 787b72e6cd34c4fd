"""Move readings from the spool to Kafka, oldest first."""

import logging
from typing import NoReturn

from models.errors import DgawatchError
from stream.kafka.publisher import Publisher
from stream.patience import patience
from stream.settings import Settings
from stream.sources.spool import Spool

log = logging.getLogger(__name__)

READINGS_PER_FLUSH = 2000


@patience(DgawatchError, seconds=2, then="Readings are kept on disk meanwhile")
def forward(spool: Spool, settings: Settings) -> NoReturn:
    with Publisher(settings) as publisher:
        _send_all(spool, publisher)
        log.info("Kafka has accepted every reading that was kept on disk.")
        while True:
            spool.has_news.wait()
            _send_all(spool, publisher)


def _send_all(spool: Spool, publisher: Publisher) -> None:
    """Forget a reading only once Kafka has it. A crash between the two repeats it, harmlessly."""
    spool.has_news.clear()
    while unsent := spool.oldest(READINGS_PER_FLUSH):
        for _, transformer, message in unsent:
            publisher.send(transformer, message)
        publisher.flush()
        spool.forget_through(unsent[-1][0])
