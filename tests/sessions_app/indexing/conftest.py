from contextlib import closing

import pytest

from sessions_app.indexing import engine
from sessions_app.indexing.parse.pool import WorkerPool


@pytest.fixture
def running_engine(yard):
    """An engine as the server has it, but in the test's own thread."""
    yard.connect_index()
    with closing(engine.Engine(serving=True, since=0)) as running:
        running.prepare()
        yield running


@pytest.fixture
def worker_jobs(monkeypatch):
    """The jobs that are handed to worker processes, which here start at a backlog of 200 kB."""
    monkeypatch.setattr(engine, "POOL_THRESHOLD_BYTES", 200_000)
    monkeypatch.setattr(engine, "JOB_BYTES", 50_000)
    jobs, submit = [], WorkerPool.submit
    monkeypatch.setattr(
        WorkerPool, "submit", lambda pool, job: jobs.append(job) or submit(pool, job)
    )
    return jobs
