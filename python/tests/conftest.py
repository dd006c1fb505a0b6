import pytest

import lanesql


@pytest.fixture
def con():
    with lanesql.connect() as connection:
        yield connection


@pytest.fixture
def device():
    """A connection that must use the device."""
    with lanesql.connect(mode="require", kernels="interpreted") as connection:
        yield connection
