"""Connects the runtime and the terminals to the index when the server starts."""

import asyncio
from contextlib import ExitStack

from agents_app.actions import index_client, scheduled_resumes, service, terminal_sessions
from agents_app.actions.autosave import Autosaver
from agents_app.actions.review.checks import checks
from agents_app.background import spawn
from agents_app.delegation import socket_server
from agents_app.delegation.gateway import gateway
from agents_app.delegation.recall_tools import recall_tools
from agents_app.monitors import cost_limits
from agents_app.monitors.open_tasks import OpenTasks
from agents_app.notifications import Notifier
from agents_app.runtime.ports import Ports
from agents_app.runtime.supervisor import supervisor
from agents_app.terminals import codex_daemon, hook_server
from agents_app.terminals.registry import terminals
from sessions_app.core import hub
from sessions_app.indexing.service import indexer
from sessions_app.models import Session
from sessions_app.signals import status_changed

_autosaver = Autosaver()
_daemon = codex_daemon.CodexDaemon()
_listeners = ExitStack()


async def start(base_url: str) -> None:
    gateway.base_url = recall_tools.base_url = base_url
    supervisor.ports = Ports(
        transcripts=index_client.IndexedTranscripts(),
        tools=gateway,
        on_journal_write=indexer.journal_changed,
        on_streamed_text=hub.publish_streamed,
        on_idle=_autosaver.save_idle,
        on_stopped=_on_stopped,
    )
    checks.on_finished = _autosaver.save
    await service.recover()
    terminals.report = indexer.report_process
    terminals.has_turn_stopped = terminal_sessions.has_turn_stopped
    for server in filter(None, (await hook_server.start(), await socket_server.start())):
        _listeners.callback(server.close)
    _daemon.connect_if_running()
    _follow_statuses(Notifier(base_url))
    for monitor in (cost_limits.enforce(), OpenTasks().follow()):
        _listeners.callback(spawn(monitor).cancel)
    scheduled_resumes.start()


def _on_stopped(session_id: str) -> None:
    checks.start_if_completed(session_id)
    _autosaver.save(session_id)


def _follow_statuses(notifier: Notifier) -> None:
    loop = asyncio.get_running_loop()

    def on_change(before: Session, session: Session) -> None:
        notifier.on_status_change(before, session)
        if session.agent == codex_daemon.PROFILE.reader:
            _daemon.connect_if_running()

    def from_indexer(before: Session, session: Session, **_: object) -> None:
        loop.call_soon_threadsafe(on_change, before, session)

    status_changed.connect(from_indexer, weak=False)
    _listeners.callback(status_changed.disconnect, from_indexer)


async def stop() -> None:
    _listeners.close()
    await _daemon.close()
    await scheduled_resumes.stop_timers()
    await supervisor.stop()
    await checks.stop()
    await _autosaver.finish()
    await gateway.close()
