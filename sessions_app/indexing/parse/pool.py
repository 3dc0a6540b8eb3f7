"""Worker processes for the backlog. They end with it, or when this process dies."""

import os
import subprocess
import sys
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

import msgspec

from sessions_app.indexing.parse import worker
from sessions_app.indexing.parse.batch import Batch, Job, ShardJob

CORES = os.cpu_count() or 1
_READ_AHEAD_BYTES = 12 * 2**20  # for each worker: enough to keep it busy through a commit
# Else glibc returns each job's buffers to the kernel, and faults them in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**24), "MALLOC_TRIM_THRESHOLD_": str(2**25)}
_decode = msgspec.msgpack.Decoder(Batch).decode
JobT = TypeVar("JobT", Job, ShardJob)


class _Worker(Generic[JobT]):
    """A worker process. Jobs queue up in its pipe, so it never idles between two of them."""

    def __init__(self, answers: "SimpleQueue[tuple[_Worker[JobT], bytes]]") -> None:
        self.jobs: deque[JobT] = deque()
        self.bytes_ahead = 0
        # -P keeps the working directory, which may be any project, off the import path.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", worker.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pipesize=2**20,
            env=os.environ | _KEEP_MEMORY,
        )
        self._listener = Thread(target=self._listen, args=[answers], name="index-worker")
        self._listener.start()

    def send(self, job: JobT) -> None:
        assert self.process.stdin
        self.jobs.append(job)
        self.bytes_ahead += job.source_bytes
        with suppress(BrokenPipeError):  # the listener reports the worker's death
            worker.send(self.process.stdin, job)

    def oldest_job(self) -> JobT:
        self.bytes_ahead -= self.jobs[0].source_bytes
        return self.jobs.popleft()

    def stop(self) -> None:
        self.process.kill()  # an archive's torn tail is cut off by the next read
        self._listener.join()
        self.process.communicate()

    def _listen(self, answers: "SimpleQueue[tuple[_Worker[JobT], bytes]]") -> None:
        assert self.process.stdout
        while message := worker.receive(self.process.stdout):
            answers.put((self, message))
        answers.put((self, b""))


class WorkerPool(Generic[JobT]):
    """A further worker starts whenever all are busy, up to `size`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.job_ids: set[str] = set()  # of the jobs whose batches have not been taken
        self._answers: SimpleQueue[tuple[_Worker[JobT], bytes]] = SimpleQueue()
        self._workers: list[_Worker[JobT]] = []

    def stop(self) -> None:
        while self._workers:
            self._workers.pop().stop()
        self._answers = SimpleQueue()

    @property
    def started(self) -> bool:
        return bool(self._workers)

    def has_room(self) -> bool:
        return sum(each.bytes_ahead for each in self._workers) < self._size * _READ_AHEAD_BYTES

    def submit(self, job: JobT) -> None:
        if len(self._workers) < self._size and all(each.jobs for each in self._workers):
            self._workers.append(_Worker(self._answers))
        self.job_ids.add(job.id)
        min(self._workers, key=lambda each: each.bytes_ahead).send(job)

    def take(self, timeout: float) -> tuple[JobT, Batch] | None:
        try:
            sender, message = self._answers.get(timeout=timeout)
        except Empty:
            return None
        if not message:
            self._workers.remove(sender)
            sender.stop()
        if not sender.jobs:
            return None
        job = sender.oldest_job()
        self.job_ids.remove(job.id)
        if message:
            return job, _decode(message)
        for unstarted in sender.jobs:
            self.submit(unstarted)
        return job, Batch(error=f"The index worker ended with status {sender.process.returncode}")
