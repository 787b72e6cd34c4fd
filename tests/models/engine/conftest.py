import pytest


@pytest.fixture(autouse=True)
def _run_compiled(compiled_engine):
    """These tests judge millions of rows."""
