"""Filters the requests from codex-acp to Codex. Run as `codex_relay.py TRUST CODEX ARGUMENT...`.

The adapter has no setting for either of the two things that are corrected here:

- It gives the first prompt to a hidden thread to make a title. That thread has tools, ignores the
  session's mode and asks nobody. It is refused, and the adapter then uses the prompt as the title.
- It tells Codex that the project is trusted, whatever the user has decided.
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

_OPENS_THREAD = ("thread/start", "thread/resume", "thread/fork")


def filtered(line: bytes, trust_level: str) -> bytes:
    request = json.loads(line) if line.strip() else {}
    if request.get("method") not in _OPENS_THREAD:
        return line
    params = request["params"]
    if params.get("ephemeral"):
        request["method"] = "sessionyard/refused"  # Codex answers an unknown method with an error
    for project in (params.get("config") or {}).get("projects", {}).values():
        project["trust_level"] = trust_level
    return json.dumps(request).encode() + b"\n"


def _relay(destination: IO[bytes], trust_level: str) -> None:
    # Not sys.stdin, whose lock would be held by this thread when Python exits.
    with suppress(BrokenPipeError), destination, os.fdopen(os.dup(0), "rb") as source:
        for line in source:
            destination.write(filtered(line, trust_level))
            destination.flush()


def main(trust_level: str, command: list[str]) -> int:
    os.environ["CODEX_PATH"] = command[0]
    if "app-server" not in command:
        os.execv(command[0], command)
    codex = subprocess.Popen(command, stdin=subprocess.PIPE)
    threading.Thread(target=_relay, args=(codex.stdin, trust_level), daemon=True).start()
    return codex.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
