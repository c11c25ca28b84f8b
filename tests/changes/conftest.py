import pytest

from tests.support.shops import make_shops


@pytest.fixture(scope="session")
def shops():
    return make_shops()
