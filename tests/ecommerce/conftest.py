import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def location(request):
    is_file = request.param == "sqlite"
    return "sqlite" if is_file else request.getfixturevalue("database_server").url
