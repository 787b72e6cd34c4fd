"""Ask, quickly and often, how far a partition reaches and how much of it is archived."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from confluent_kafka import Consumer, KafkaException, TopicPartition
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from stream.kafka.clients import KafkaUnavailable, consumer_config
from stream.kafka.topics import ARCHIVERS
from stream.settings import Settings

TIMEOUT_SECONDS = 5
Places = dict[tuple[str, int], int]
# A new topic, or one whose broker has just changed, has no leader for a moment.
_briefly_again = retry(
    retry=retry_if_exception_type(KafkaUnavailable),
    stop=stop_after_delay(TIMEOUT_SECONDS),
    wait=wait_fixed(0.1),
    reraise=True,
)


class Positions:
    def __init__(self, settings: Settings) -> None:
        # It never subscribes, so it takes no work from the archivers.
        self._connect = partial(Consumer, consumer_config(settings, ARCHIVERS) | {"log_level": 0})
        self._consumer = self._connect()

    @_briefly_again
    def ends(self, topics: Iterable[str], partitions: Iterable[int]) -> Places:
        """Return the offset after the last message, leaving out partitions that hold none."""
        ends = {}
        with self._asking():
            for place in [(topic, partition) for partition in partitions for topic in topics]:
                span = self._consumer.get_watermark_offsets(TopicPartition(*place), TIMEOUT_SECONDS)
                if span[0] < span[1]:
                    ends[place] = span[1]
        return ends

    @_briefly_again
    def unarchived(self, ends: Places) -> int:
        """Return how many messages before these ends the archiver has yet to finish."""
        with self._asking():
            places = [TopicPartition(*place) for place in ends]
            found = self._consumer.committed(places, TIMEOUT_SECONDS) if places else []
        return sum(max(0, ends[tp.topic, tp.partition] - max(0, tp.offset)) for tp in found)

    def close(self) -> None:
        self._consumer.close()

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            # A consumer that reads nothing would go on asking a dead leader.
            self._consumer = self._connect()
            cause = error.args[0].str()
            raise KafkaUnavailable(
                f"Kafka failed ({cause}). Start `dgawatch up`, or check kafka_servers."
            ) from None
