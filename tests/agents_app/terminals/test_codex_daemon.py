"""The daemon's reply about a thread can be older than a notification that arrives beside it."""

import asyncio
import os

import pytest

from agents_app.terminals.codex_daemon import DaemonConnection
from agents_app.terminals.registry import terminals
from sessions_app.core.status import Activity
from sessions_app.readers.base import session_id

WORKING = {"type": "active", "activeFlags": []}
WAITING = {"type": "active", "activeFlags": ["waitingOnApproval"]}


@pytest.mark.parametrize("notified_first", [True, False])
@pytest.mark.parametrize(
    ("method", "status", "activity"),
    [
        ("thread/status/changed", WAITING, Activity.NEEDS_YOU),
        ("thread/status/changed", {"type": "idle"}, Activity.IDLE),
        ("thread/status/changed", {"type": "notLoaded"}, None),
        ("thread/closed", None, None),
    ],
)
def test_a_change_while_a_thread_is_first_read_is_kept(notified_first, method, status, activity):
    results = {
        "thread/loaded/list": {"data": ["t"]},
        "thread/read": {"thread": {"status": WORKING, "cwd": "/nowhere"}},
    }
    params = {"threadId": "t"} | ({"status": status} if status else {})
    called = []

    async def send(message):
        called.append(message["method"])
        if "id" not in message:
            return
        incoming = [{"id": message["id"], "result": results.get(message["method"])}]
        if message["method"] == "thread/read" and called.count("thread/read") == 1:
            incoming.insert(0 if notified_first else 1, {"method": method, "params": params})
        for each in incoming:
            connection.take(each)

    async def play():
        await connection.introduce()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        terminal = terminals.get(session_id("codex", "t"))
        connection.close()
        return terminal and terminal.activity

    connection = DaemonConnection(os.getpid(), send)

    assert asyncio.run(play()) == activity
    assert ("thread/resume" in called) == (activity is Activity.NEEDS_YOU)
