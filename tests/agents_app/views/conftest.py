import select
import subprocess
import sys

import pytest

from tests.support.claude_store import Transcript

# It forks, since the index takes a descendant of its own process for one of Sessionyard's agents.
TERMINAL_PROCESS = """
import os, signal, sys
if os.fork() == 0:
    signal.signal(signal.SIGTERM, getattr(signal, sys.argv[1]))
    print(os.getpid(), flush=True)
    sys.stdin.read()
"""


class TerminalProcess:
    def __init__(self, on_signal):
        self.pipes = subprocess.Popen(
            [sys.executable, "-c", TERMINAL_PROCESS, on_signal],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.pid = int(self.pipes.stdout.readline())
        self.pipes.wait()

    @property
    def running(self):
        """Its pipe has not reached the end."""
        return not select.select([self.pipes.stdout], [], [], 0)[0]


@pytest.fixture
def terminal_session(yard):
    """Gives a Claude Code transcript, and the live process that its pid file names."""
    processes = []

    def open_session(title, status="busy", on_signal="SIG_DFL"):
        processes.append(process := TerminalProcess(on_signal))
        transcript = Transcript(yard.home, yard.home).prompt(title)
        transcript.call("Bash", {"command": "make"}).pid_file(process.pid, status)
        return transcript, process

    yield open_session
    for process in processes:
        process.pipes.communicate()
