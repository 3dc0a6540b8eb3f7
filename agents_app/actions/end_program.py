"""End the program of a session that runs outside Sessionyard, if its process is known."""

import os
import shlex
import time
from contextlib import suppress

import psutil
from msgspec import Struct

from agents_app.process.guardian import alive
from sessions_app.core.errors import Conflict
from sessions_app.core.processes import is_same_start
from sessions_app.core.running_agents import RunningAgent
from sessions_app.models import Session

PATIENCE_SECONDS = 5


class Target(Struct):
    """The process that would be ended, for the confirmation dialog."""

    pid: int
    command: str
    started: int  # milliseconds since the epoch
    evidence: str


def why_not_end(session: Session) -> str:
    """Uses only the session's row, so it is cheap enough for each row of a list."""
    process = session.process
    if not session.is_active:
        return "The session has ended."
    if session.parent_id and not session.started_by_shell:
        return "A subagent runs inside its root's process, and cannot be stopped alone."
    # A child's link was recorded from that very process.
    is_confirmed_by_link = session.started_by_shell and not session.parent_guessed
    if not process or (process["guessed"] and not is_confirmed_by_link):
        return "It was started elsewhere, and its process is not known for certain. Stop it there."
    if not process["exclusive"]:
        return f"Process {process['pid']} serves other sessions too. Stop it there."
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


def end(session: Session, confirmed_pid: int | None = None) -> str:
    """Send SIGTERM to the process that the user confirmed, and describe the outcome."""
    process = _verified_process(session)
    if confirmed_pid not in (None, process.pid):
        raise Conflict(
            f"The session is now in process {process.pid}, not {confirmed_pid}. Nothing was sent."
        )
    try:
        below = process.children(recursive=True)
        # A launcher may ignore the signal, and leave it to the program that it started.
        own = [each for each in below if _launcher_of(each) == process]
        for each in (*own, process):
            with suppress(psutil.NoSuchProcess):
                each.terminate()  # psutil checks once more that the pid was not reused
    except psutil.Error as error:
        raise Conflict(f"Process {process.pid} could not be ended: {error}") from None
    deadline = time.monotonic() + PATIENCE_SECONDS
    while alive([process, *below]) and time.monotonic() < deadline:
        time.sleep(0.05)
    if alive([process]):
        outcome = f"Process {process.pid} was asked to end, and is still running."
    else:
        outcome = f"Process {process.pid} has exited."
    if running := _names(alive(below)):
        outcome += f" Still running under it: {', '.join(running)}."
    return outcome


def _launcher_of(process: psutil.Process) -> psutil.Process | None:
    agent = RunningAgent.of(process)
    return agent.outermost().process if agent else None


def _verified_process(session: Session) -> psutil.Process:
    if reason := why_not_end(session):
        raise Conflict(reason)
    assert session.process
    pid = session.process["pid"]
    if pid in (os.getpid(), *(ancestor.pid for ancestor in psutil.Process().parents())):
        raise Conflict(f"Sessionyard itself runs under process {pid}. Stop it in its terminal.")
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if is_same_start(process.create_time(), session.process["started"]) and alive([process]):
            return process
    raise Conflict(f"Process {pid} has already exited. Nothing was sent.")


def _names(processes: set[psutil.Process]) -> list[str]:
    names = []
    for process in sorted(processes, key=lambda each: each.pid):
        with suppress(psutil.Error):
            names.append(f"{process.name()} ({process.pid})")
    return names
