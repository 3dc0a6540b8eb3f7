"""A hook process that waits for the server's answer."""

import asyncio
import json
from collections.abc import Callable

from agents_app.background import spawn
from agents_app.terminals import hook
from agents_app.terminals.channel import NotReady
from sessions_app.core.errors import Conflict

_WAKE_EXIT_CODE = 2


class WaitingHook:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.is_accepted = False

    def accept(self, on_exit: Callable[[], None]) -> None:
        """Tell the hook to go on waiting. Without this it gives up after a second."""
        self.is_accepted = True
        self._writer.write(hook.ACCEPTED)
        spawn(self._wait_for_exit(on_exit))

    async def answer(self, stdout: str = "", stderr: str = "", exit_code: int = 0) -> None:
        if self._writer.is_closing() or self._reader.at_eof():
            raise Conflict("The agent no longer waits for this answer.")
        answer = {"stdout": stdout, "stderr": stderr, "exit_code": exit_code}
        self._writer.write(json.dumps(answer).encode())
        self.release()

    def release(self) -> None:
        self._writer.close()

    async def _wait_for_exit(self, on_exit: Callable[[], None]) -> None:
        try:
            await self._reader.read(1)
        except ConnectionError:
            pass
        finally:
            self.release()
            on_exit()


class WakeChannel:
    """Claude Code starts a turn with what a background Stop hook writes to stderr."""

    can_stop_turn = False

    def __init__(self) -> None:
        self.hook: WaitingHook | None = None  # only between turns

    def release(self) -> None:
        if self.hook:
            self.hook.release()
            self.hook = None

    async def stop_turn(self) -> None:
        raise Conflict("A hook cannot stop a turn.")

    async def send(self, text: str) -> None:
        waiting, self.hook = self.hook, None
        if waiting is None:
            raise NotReady("It is sent when the agent next finishes a turn.")
        await waiting.answer(stderr=f"A message from the user:\n{text}", exit_code=_WAKE_EXIT_CODE)
