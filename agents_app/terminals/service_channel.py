"""What the channels through a daemon and a plugin share: the agent itself reports its activity."""

from abc import ABC, abstractmethod

from agents_app.terminals.calls import wait_until
from agents_app.terminals.channel import NotReady
from agents_app.terminals.session import TerminalSession
from sessions_app.core.errors import Conflict
from sessions_app.core.status import Activity


class ServiceChannel(ABC):
    can_stop_turn = True

    def __init__(self, terminal: TerminalSession) -> None:
        self.terminal = terminal

    async def stop_turn(self) -> None:
        if not self._is_idle():
            await self.interrupt()
            if not await wait_until(self._is_idle):
                raise Conflict("The agent was asked to stop, and is still working.")

    async def send(self, text: str) -> None:
        if not self._is_idle():
            raise NotReady("It is sent when this turn ends.")
        await self.start_turn(text)
        await wait_until(lambda: not self._is_idle(), 2)  # or the next message would join it

    def _is_idle(self) -> bool:
        return self.terminal.activity is Activity.IDLE

    @abstractmethod
    async def interrupt(self) -> None: ...

    @abstractmethod
    async def start_turn(self, text: str) -> None: ...
