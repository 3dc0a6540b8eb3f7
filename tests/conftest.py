import os

import pytest
from django.db import connection

from tests.support.yard import CHECKOUT, Yard

pytest_plugins = [
    "tests.support.browser",
    "tests.support.real_agents",
    "tests.support.scripted",
    "tests.support.fake_runtime",
    "tests.support.terminals",
]


_MARKS_BY_FIXTURE = {
    "browser": "browser",
    "real_agents": "real_agents",
    "scripted": "server",
    "lasting_driver": "server",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that `make test` leaves to `make test-all`, by what they use."""
    for item in items:
        marks = {_MARKS_BY_FIXTURE[name] for name in _MARKS_BY_FIXTURE.keys() & item.fixturenames}
        fixtures = [found[-1].func for found in item._fixtureinfo.name2fixturedefs.values()]
        if any("serve" in each.__code__.co_names for each in (item.function, *fixtures)):
            marks.add("server")
        for mark in marks:
            item.add_marker(mark)


@pytest.fixture(autouse=True)
def yard(tmp_path, monkeypatch, django_db_blocker):
    """Every test has a scratch home, and none of the caller's variables that could move a store."""
    scratch = Yard(tmp_path)
    for name in [name for name in os.environ if not name.startswith(("PYTEST", "DJANGO"))]:
        monkeypatch.delenv(name)
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    # The index is a file in the scratch home, not a test database.
    with django_db_blocker.unblock():
        yield scratch
        connection.close()
    scratch.close()


@pytest.fixture
def indexed(yard, monkeypatch):
    """A function that indexes the yard in this process, for the ORM and Django's client."""

    def index():
        for name, value in yard.env.items():
            monkeypatch.setenv(name, value)
        from sessions_app.indexing.engine import index_once  # after Django is set up

        yard.connect_index()
        index_once()

    return index


@pytest.fixture(scope="session")
def shared():
    """Real agents' stores, which are other people's and so not part of the repository."""
    folder = CHECKOUT.parent / "shared"
    if not (folder / "stores").is_dir():
        pytest.skip("the recorded and published stores are not in ../shared")
    return folder
