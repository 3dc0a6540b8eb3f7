"""The status line that `sessionyard connect` gives Claude Code: `status_line.py FOLDER AGENT`.

In a terminal, Claude Code tells its context window and its quota to nothing else. This prints them,
and saves them in FOLDER for sessions_app.core.limit_reports. Like the hook, it imports next to
nothing and never fails.
"""

import json
import os
import sys
from contextlib import suppress
from zlib import crc32

FORMAT_VERSION = 1
_WINDOWS = {"five_hour": (5 * 60, "5 h"), "seven_day": (7 * 24 * 60, "week")}


def main(folder: str, agent: str) -> None:
    given = json.loads(sys.stdin.buffer.read())
    context, limits = given.get("context_window") or {}, given.get("rate_limits") or {}
    shares = {"context": context.get("used_percentage")}
    quotas = []
    for name, (minutes, label) in _WINDOWS.items():
        if window := limits.get(name):
            shares[label] = window["used_percentage"]
            quotas.append([minutes, window["used_percentage"], int(window["resets_at"] * 1000)])
    print(" | ".join(f"{name} {used:.0f}%" for name, used in shares.items() if used is not None))
    report = {
        "version": FORMAT_VERSION,
        "agent": agent,
        "native_id": given["session_id"],
        "context_limit": context.get("context_window_size"),
        "quotas": quotas,
        "tokens": context.get("total_input_tokens"),  # so that each request makes a new report
    }
    _save(f"{folder}/{agent}-{crc32(given['session_id'].encode()):08x}.json", json.dumps(report))


def _save(path: str, text: str) -> None:
    """The file's time is the reading's, so a mere redraw of the line must not write it."""
    with suppress(FileNotFoundError), open(path) as file:  # noqa: PTH123
        if file.read() == text:
            return
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)  # noqa: PTH103, PTH120
    draft = f"{path}.{os.getpid()}"
    with open(draft, "w") as file:  # noqa: PTH123
        file.write(text)
    os.replace(draft, path)  # noqa: PTH105


if __name__ == "__main__":
    with suppress(Exception):
        main(*sys.argv[1:])
