"""Which session's shell started which, as seen from their processes. It outlives the cache."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from sessions_app.core import paths

FORMAT_VERSION = 1
_CLOCK_SLACK_MS = 2000


class _Line(Struct):
    version: int
    child: str  # both are ids in the agents' stores
    parent: str
    started: int  # when the child's process did


class ShellParents:
    def __init__(self) -> None:
        self.by_child: dict[str, _Line] = {}
        self.by_parent: dict[str, list[str]] = {}
        with suppress(FileNotFoundError):
            for text in paths.shell_parents().read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # blank, or cut off by a crash
                    self._remember(msgspec.json.decode(text, type=_Line))

    def parent_of(self, child: str, session_started: int) -> str | None:
        """None also for an older session, which the process only resumed."""
        line = self.by_child.get(child)
        return line.parent if line and session_started >= line.started - _CLOCK_SLACK_MS else None

    def add(self, child: str, parent: str, started: int) -> None:
        line = _Line(FORMAT_VERSION, child, parent, started)
        with paths.shell_parents().open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(line))
        self._remember(line)

    def _remember(self, line: _Line) -> None:
        self.by_child[line.child] = line
        self.by_parent.setdefault(line.parent, []).append(line.child)
