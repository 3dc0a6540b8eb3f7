"""Make a sample Claude Code session look as if it were running in a terminal."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from sessions_app.core import clock, paths
from sessions_app.core.limit_reports import LimitReport
from sessionyard.demo.story import Story

_HOUR_MS = 3600_000


@contextmanager
def in_terminal(story: Story, home: Path) -> Iterator[None]:
    """`cat` stands in for the agent. It exits when its input closes, so never outlives the demo.

    The shell leaves it as an orphan, since a child of the server would count as a driven agent.
    """
    command, pipe = ["sh", "-c", "exec 3<&0; cat <&3 >/dev/null & echo $!"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as shell:
        assert shell.stdout
        pid = int(shell.stdout.read())
        shell.wait()
        pid_file = {"pid": pid, "sessionId": story.id, "status": "busy"}
        paths.write_atomically(home / f".claude/sessions/{pid}.json", json.dumps(pid_file).encode())
        now = clock.now()
        quotas = [(5 * 60, 83.0, now + 2 * _HOUR_MS), (7 * 24 * 60, 27.0, now + 100 * _HOUR_MS)]
        report = LimitReport(1, story.agent, story.id, 200_000, quotas)
        paths.write_atomically(paths.limit_reports() / "demo.json", msgspec.json.encode(report))
        yield
