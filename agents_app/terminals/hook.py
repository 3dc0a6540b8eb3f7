"""The hook that `sessionyard connect` adds to an agent: `hook.py FOLDER AGENT [wait]`.

It runs at every event of every session, so it imports next to nothing, and whatever goes wrong, it
prints nothing and exits with 0. It writes the event to a file in FOLDER, for a server that starts
later, and tells a running one over a socket. With `wait` it then relays the server's answer.
"""

import _socket  # `socket` takes longer to import than all the rest
import json
import os
import sys
import time
from zlib import crc32

FORMAT_VERSION = 1
SOCKET = "hooks.sock"
EVENTS = "events"  # a file for each session, with the events of its current turn
ACCEPTED = b"waiting\n"
_CONNECT_SECONDS = 0.02
_ACCEPT_SECONDS = 1
_DRIVEN_MARK = "SESSIONYARD_RUN_"
_KEPT_FIELDS = (
    "session_id",
    "hook_event_name",
    "notification_type",
    "agent_id",
    "tool_name",
    "tool_input",
    "details",
    "permission_mode",
)
_TURN_BOUNDARIES = ("SessionStart", "Stop", "AfterAgent", "BeforeAgent")


def main(folder: str, agent: str, mode: str = "") -> int:
    given = json.loads(sys.stdin.buffer.read())
    event = {name: given[name] for name in _KEPT_FIELDS if name in given}
    name = event["hook_event_name"]
    record = {"version": FORMAT_VERSION, "agent": agent, "pid": os.getppid(), "time": time.time()}
    line = json.dumps(record | {"waits": mode == "wait", "event": event}).encode() + b"\n"
    os.chdir(folder)  # a socket's path may have only about 100 bytes
    if any(variable.startswith(_DRIVEN_MARK) for variable in os.environ):
        return 0  # Sessionyard hears of its own sessions over ACP
    log = f"{EVENTS}/{agent}-{crc32(event['session_id'].encode()):08x}.jsonl"
    _write(log, line, os.O_TRUNC if name in _TURN_BOUNDARIES else os.O_APPEND)
    if name == "SessionEnd":
        os.unlink(log)  # noqa: PTH108
    server = _socket.socket(_socket.AF_UNIX)
    server.settimeout(_CONNECT_SECONDS)
    server.connect(SOCKET)
    server.settimeout(_ACCEPT_SECONDS if mode == "wait" else _CONNECT_SECONDS)
    server.sendall(line)
    return _relay_answer(server) if mode == "wait" else 0


def _write(path: str, line: bytes, flag: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | flag, 0o600)
    os.write(descriptor, line)
    os.close(descriptor)


def _relay_answer(server: _socket.socket) -> int:
    if server.recv(len(ACCEPTED)) != ACCEPTED:
        return 0
    server.settimeout(None)
    answer = json.loads(b"".join(iter(lambda: server.recv(2**16), b"")))
    sys.stdout.buffer.write(answer["stdout"].encode())
    sys.stderr.buffer.write(answer["stderr"].encode())
    return int(answer["exit_code"])


if __name__ == "__main__":
    try:
        exit_code = main(*sys.argv[1:])
    except Exception:
        exit_code = 0
    sys.exit(exit_code)
