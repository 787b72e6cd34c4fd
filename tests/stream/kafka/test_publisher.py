"""The publisher, on a real broker."""

import pytest

from stream.kafka.publisher import Publisher


def test_an_interruption_with_messages_in_flight_stays_an_interruption(settings):
    for _ in range(5):
        with pytest.raises(KeyboardInterrupt), Publisher(settings) as publisher:
            publisher.send("t1", b"{}")
            raise KeyboardInterrupt
