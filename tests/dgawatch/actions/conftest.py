import pytest

from tests.running import Running


@pytest.fixture
def running(settings, dgawatch, tmp_path):
    running = Running(settings, dgawatch, tmp_path)
    with running.site:
        yield running
