import os

import pytest
from django.db import connection

from tests.support.yard import CHECKOUT, Yard

pytest_plugins = [
    "tests.support.browser",
    "tests.support.real_agents",
    "tests.support.scripted",
    "tests.support.fake_runtime",
]


@pytest.fixture(autouse=True)
def yard(tmp_path, monkeypatch):
    """Every test has a scratch home, and none of the caller's variables that could move a store."""
    scratch = Yard(tmp_path)
    for name in [name for name in os.environ if not name.startswith(("PYTEST", "DJANGO"))]:
        monkeypatch.delenv(name)
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    yield scratch
    scratch.close()


@pytest.fixture
def indexed(yard, monkeypatch, django_db_blocker):
    """A function that indexes the yard in this process, for the ORM and Django's client."""
    from sessions_app import paths
    from sessions_app.indexing.once import index_once

    def index():
        for name, value in yard.env.items():
            monkeypatch.setenv(name, value)
        connection.close()
        index_once()
        connection.settings_dict["NAME"] = f"{paths.database().as_uri()}?mode=rw"

    with django_db_blocker.unblock():
        yield index
        connection.close()


@pytest.fixture(scope="session")
def shared():
    """Real agents' stores, which are other people's and so not part of the repository."""
    folder = CHECKOUT.parent / "shared"
    if not (folder / "stores").is_dir():
        pytest.skip("the recorded and published stores are not in ../shared")
    return folder
