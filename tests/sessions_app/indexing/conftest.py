from contextlib import closing

import pytest

from sessions_app.indexing.engine import Engine


@pytest.fixture
def running_engine(yard):
    """An engine as the server has it, but in the test's own thread."""
    yard.connect_index()
    with closing(Engine(serving=True, since=0)) as engine:
        engine.prepare()
        yield engine
