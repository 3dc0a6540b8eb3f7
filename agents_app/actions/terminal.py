"""Interrupts a session that was started in a terminal, if its process is known for certain."""

import os
import shlex
import signal
import time
from contextlib import suppress

import psutil
from msgspec import Struct

from agents_app.process.guardian import alive
from sessions_app.core.errors import Conflict
from sessions_app.models import Session

PATIENCE_SECONDS = 5
_SAME_START_SECONDS = 1  # psutil derives a start from the boot time, which clock changes move


class Target(Struct):
    """The process that would be interrupted, for the confirmation dialog."""

    pid: int
    command: str
    started: int  # milliseconds since the epoch
    evidence: str


def why_not_interrupt(session: Session) -> str:
    """Uses only the session's row, so it is cheap enough for each row of a list."""
    if not session.is_active:
        return "The session has ended."
    if session.parent_id:
        return "A subagent runs inside its root's process, and cannot be stopped alone."
    if not session.process:
        return "It was started elsewhere, and its process is not known for certain. Stop it there."
    if not session.process.get("exclusive", True):
        return f"Process {session.process['pid']} serves other sessions too. Stop it there."
    return ""


def target(session: Session) -> Target:
    process = _verified_process(session)
    try:
        command = shlex.join(process.cmdline())
    except psutil.Error as error:
        raise Conflict(f"Process {process.pid} cannot be inspected: {error}") from None
    assert session.process
    started = int(process.create_time() * 1000)
    return Target(process.pid, command[:300], started, session.process["evidence"])


def interrupt(session: Session, confirmed_pid: int | None = None) -> str:
    """Send SIGINT to the process that the user confirmed, and describe the outcome."""
    process = _verified_process(session)
    if confirmed_pid not in (None, process.pid):
        raise Conflict(
            f"The session is now in process {process.pid}, not {confirmed_pid}. Nothing was sent."
        )
    try:
        commands = process.children(recursive=True)
        process.send_signal(signal.SIGINT)  # psutil checks once more that the pid was not reused
    except psutil.Error as error:
        raise Conflict(f"Process {process.pid} could not be interrupted: {error}") from None
    deadline = time.monotonic() + PATIENCE_SECONDS
    while alive([process, *commands]) and time.monotonic() < deadline:
        time.sleep(0.05)
    if alive([process]):
        outcome = f"Process {process.pid} was interrupted, and is still running."
    else:
        outcome = f"Process {process.pid} was interrupted, and has exited."
    if running := _names(alive(commands)):
        outcome += f" Still running under it: {', '.join(running)}."
    return outcome


def _verified_process(session: Session) -> psutil.Process:
    if reason := why_not_interrupt(session):
        raise Conflict(reason)
    assert session.process
    pid = session.process["pid"]
    if pid in (os.getpid(), *(ancestor.pid for ancestor in psutil.Process().parents())):
        raise Conflict(f"Sessionyard itself runs under process {pid}. Stop it in its terminal.")
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        same = abs(process.create_time() - session.process["started"]) <= _SAME_START_SECONDS
        if same and alive([process]):
            return process
    raise Conflict(f"Process {pid} has already exited. Nothing was sent.")


def _names(processes: set[psutil.Process]) -> list[str]:
    names = []
    for process in sorted(processes, key=lambda each: each.pid):
        with suppress(psutil.Error):
            names.append(f"{process.name()} ({process.pid})")
    return names
