"""What an unknown, newer agent might send leaves the request to its terminal."""

import asyncio
import json
import os

from agents_app.terminals import hook_server, opencode_plugin
from agents_app.terminals.codex_daemon import DaemonConnection
from agents_app.terminals.registry import terminals
from sessions_app.core import paths, unix_sockets
from sessions_app.core.status import Activity
from sessions_app.readers.base import session_id


def test_an_unknown_request_of_codex_needs_you_and_gets_no_reply():
    waiting = {"type": "active", "activeFlags": ["waitingOnSomethingNew"]}
    results = {
        "thread/loaded/list": {"data": ["t"]},
        "thread/read": {"thread": {"status": waiting, "cwd": "/nowhere"}},
    }
    sent = []

    async def send(message):
        sent.append(message)
        if "id" in message:
            connection.take({"id": message["id"], "result": results.get(message["method"])})

    async def play():
        await connection.introduce()
        connection.take({"id": 0, "method": "item/new/request", "params": {"threadId": "t"}})
        await asyncio.sleep(0)
        terminal = terminals.get(session_id("codex", "t"))
        connection.close()
        return terminal

    connection = DaemonConnection(os.getpid(), send)
    terminal = asyncio.run(play())

    assert (terminal.activity, terminal.pending) == (Activity.NEEDS_YOU, [])
    assert all("method" in message for message in sent)


def test_unknown_hook_events_and_plugin_reports_are_dropped_at_once():
    event = {"session_id": "s", "hook_event_name": "SomethingNew", "tool_input": "now a string"}
    record = {"version": 1, "agent": "claude-code", "pid": os.getpid(), "time": 2e9, "waits": True}
    lines = [
        json.dumps(record | {"event": event}).encode() + b"\n",
        opencode_plugin.GREETING + b'{"session": {"id": 7}}\n[]\n',
        b"opencode plugin 2\n",
    ]

    async def answers():
        async with await hook_server.start():
            found = []
            for line in lines:
                with unix_sockets.short_address(paths.terminals() / "hooks.sock") as address:
                    reader, writer = await asyncio.open_unix_connection(address)
                writer.write(line)
                writer.write_eof()
                found.append(await reader.read())
                writer.close()
            return found

    assert asyncio.run(answers()) == [b""] * 3
    assert terminals.in_process(os.getpid()) == []
