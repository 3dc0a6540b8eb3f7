"""Worker processes for the backlog. They end with it, or when this process dies."""

import os
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import msgspec

from sessions_app.indexing import worker
from sessions_app.indexing.batch import Batch, Job

# One writer keeps up with two workers and no more.
WORKERS = 2
# Else glibc returns each job's buffers to the kernel, and faults them in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**24), "MALLOC_TRIM_THRESHOLD_": str(2**25)}


class WorkerPool:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(WORKERS, "index-worker")
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def submit(self, job: Job) -> Future[Batch]:
        return self._threads.submit(self._run, job)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            process.communicate()

    def _run(self, job: Job) -> Batch:
        thread = threading.get_ident()
        if thread not in self._processes:
            # -P keeps the working directory, which may be any project, off the import path.
            self._processes[thread] = subprocess.Popen(
                [sys.executable, "-P", "-m", worker.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pipesize=2**20,
                env=os.environ | _KEEP_MEMORY,
            )
        process = self._processes[thread]
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError, msgspec.DecodeError):
            worker.send(process.stdin, job)
            return msgspec.msgpack.decode(worker.receive(process.stdout), type=Batch)
        process.kill()
        self._processes.pop(thread).communicate()
        return Batch(error=f"The index worker ended with status {process.returncode}")
