"""The terminal sessions that this server has heard from or acted on."""

from collections.abc import Awaitable, Callable

import psutil

from agents_app.profiles.registry import Profile
from agents_app.runtime.supervisor import supervisor
from agents_app.terminals.session import TerminalSession
from sessions_app.readers.base import OwningProcess, session_id


class TerminalRegistry:
    # Whether a session's transcript shows a cancelled or failed turn since a given moment.
    has_turn_stopped: Callable[[str, int], Awaitable[bool]]  # set when the server starts

    def __init__(self) -> None:
        # Tells the index what is known of a session, by its store_id. Set when the server starts.
        self.report: Callable[[str, OwningProcess | None], None] = lambda *_: None
        self._sessions: dict[str, TerminalSession] = {}

    def get(self, store_id: str) -> TerminalSession | None:
        """Any thread may call this."""
        found = self._sessions.get(store_id)
        return found if found and found.is_alive else None

    def in_process(self, pid: int) -> list[TerminalSession]:
        return [each for each in self._sessions.values() if each.process.pid == pid]

    def describe(self, profile: Profile, native_id: str, pid: int) -> TerminalSession | None:
        """The session as it runs in this process, or None if that has exited. It is not added."""
        known = self.get(session_id(profile.reader, native_id))
        if known and known.process.pid == pid:
            return known
        try:
            process = psutil.Process(pid)
            return TerminalSession(profile, native_id, process, supervisor.requests, self._publish)
        except psutil.Error:
            return None

    def add(self, terminal: TerminalSession) -> TerminalSession:
        if self._sessions.get(terminal.store_id) is not terminal:
            for each in list(self._sessions.values()):
                if each.store_id == terminal.store_id or not each.is_alive:
                    self.remove(each)
            self._sessions[terminal.store_id] = terminal
            terminal.publish()
        return terminal

    def remove(self, terminal: TerminalSession) -> None:
        if self._sessions.get(terminal.store_id) is terminal:
            del self._sessions[terminal.store_id]
            terminal.queue.hold()
            terminal.withdraw_all()
            self.report(terminal.store_id, None)

    def _publish(self, terminal: TerminalSession) -> None:
        if self._sessions.get(terminal.store_id) is terminal:
            self.report(terminal.store_id, terminal.as_owning_process())


terminals = TerminalRegistry()
