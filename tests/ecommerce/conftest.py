import pytest

from tests.postgres import postgres


@pytest.fixture(scope="session")
def database_server():
    with postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def location(request):
    is_file = request.param == "sqlite"
    return "sqlite" if is_file else request.getfixturevalue("database_server").url
