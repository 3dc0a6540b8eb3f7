"""Worker processes for the backlog. They end with it, or when this process dies."""

import os
import subprocess
import sys
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread

import msgspec

from sessions_app.indexing.parse import worker
from sessions_app.indexing.parse.batch import Batch, Job

WORKERS = 2  # one writer keeps up with two workers and no more
READ_AHEAD_BYTES = 24 * 2**20  # of sources: enough to keep the workers busy through a commit
_LEAST_JOB_BYTES = 2**16
# Else glibc returns each job's buffers to the kernel, and faults them in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**24), "MALLOC_TRIM_THRESHOLD_": str(2**25)}
_decode = msgspec.msgpack.Decoder(Batch).decode


class _Worker:
    """A worker process. Jobs queue up in its pipe, so it never idles between two of them."""

    def __init__(self, answers: "SimpleQueue[tuple[_Worker, bytes]]") -> None:
        self.jobs: deque[Job] = deque()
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

    def send(self, job: Job) -> None:
        assert self.process.stdin
        self.jobs.append(job)
        self.bytes_ahead += _size(job)
        with suppress(BrokenPipeError):  # the listener reports the worker's death
            worker.send(self.process.stdin, job)

    def oldest_job(self) -> Job:
        self.bytes_ahead -= _size(self.jobs[0])
        return self.jobs.popleft()

    def stop(self) -> None:
        self.process.kill()  # an archive's torn tail is cut off by the next read
        self._listener.join()
        self.process.communicate()

    def _listen(self, answers: "SimpleQueue[tuple[_Worker, bytes]]") -> None:
        assert self.process.stdout
        while message := worker.receive(self.process.stdout):
            answers.put((self, message))
        answers.put((self, b""))


class WorkerPool:
    def __init__(self) -> None:
        self.source_ids: set[str] = set()  # of the jobs whose batches have not been taken
        self._answers: SimpleQueue[tuple[_Worker, bytes]] = SimpleQueue()
        self._workers: list[_Worker] = []

    def start(self) -> None:
        self._workers += [_Worker(self._answers) for _ in range(WORKERS - len(self._workers))]

    def stop(self) -> None:
        while self._workers:
            self._workers.pop().stop()
        self._answers = SimpleQueue()

    @property
    def started(self) -> bool:
        return bool(self._workers)

    def has_room(self) -> bool:
        return sum(each.bytes_ahead for each in self._workers) < READ_AHEAD_BYTES

    def submit(self, job: Job) -> None:
        self.start()
        self.source_ids.add(job.id)
        min(self._workers, key=lambda each: each.bytes_ahead).send(job)

    def take(self, timeout: float) -> tuple[Job, Batch] | None:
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
        self.source_ids.remove(job.id)
        if message:
            return job, _decode(message)
        for unstarted in sender.jobs:
            self.submit(unstarted)
        return job, Batch(error=f"The index worker ended with status {sender.process.returncode}")


def _size(job: Job) -> int:
    """An estimate of the bytes that a job will read."""
    return min(max(job.source.size, _LEAST_JOB_BYTES), job.budget) if job.source else job.budget
