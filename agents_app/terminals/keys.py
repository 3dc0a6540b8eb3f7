"""The channel of last resort: keys through tmux, sent only to a screen that is recognised."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import PurePath

from agents_app.profiles.screens import Dialog, ScreenPatterns, squeeze
from agents_app.terminals.channel import NotReady
from agents_app.terminals.tmux import Pane
from sessions_app.core.errors import Conflict
from sessions_app.core.status import Activity
from sessions_app.journal.schema import UserRequest

_REACTION_SECONDS = 5
_DRAW_SECONDS = 2  # a hook reports a request before its dialog is drawn
_POLL_SECONDS = 0.1
_SETTLE_SECONDS = 0.3  # these programs take an Enter that comes right after a paste as part of it


class KeysChannel:
    can_stop_turn = True

    def __init__(
        self,
        pane: Pane,
        patterns: ScreenPatterns,
        stated_activity: Callable[[], Awaitable[str | None]],
    ) -> None:
        self._pane, self._patterns, self._stated_activity = pane, patterns, stated_activity

    async def dialog(self) -> Dialog | None:
        return self._patterns.find_dialog(await self._pane.read())

    async def shows_input_box(self) -> bool:
        return self._patterns.typed_text(await self._pane.read()) is not None

    async def answer(
        self, request: UserRequest, pending: Callable[[], Sequence[UserRequest]], allow: bool
    ) -> None:
        """Answer the dialog on the screen, if it is this request's and no other's."""

        async def is_shown(screen: str) -> bool:
            dialog = self._patterns.find_dialog(screen)
            return dialog is not None and request_shown(dialog, pending()) is request

        await self._wait_for(is_shown, _DRAW_SECONDS)
        await asyncio.sleep(self._patterns.dialog_ignores_keys_seconds)
        await self._pane.require_foreground()
        if not await is_shown(await self._pane.read()):
            raise Conflict(
                f"The screen of tmux pane {self._pane.id} does not show this request in a form "
                "that Sessionyard knows. Nothing was sent; answer it in the terminal."
            )
        await self._pane.press("1" if allow else "Escape")
        # Never pressed twice: a slow agent would take the second key for its next dialog.
        if not await self._wait_for(is_shown, _REACTION_SECONDS, wanted=False):
            raise Conflict(
                f"The answer was typed into tmux pane {self._pane.id}, and the agent still shows "
                "this request. It may yet take the answer; check the terminal."
            )

    async def stop_turn(self) -> None:
        if await self.dialog():
            await asyncio.sleep(self._patterns.dialog_ignores_keys_seconds)
        await self._pane.require_foreground()
        screen = await self._pane.read()
        typed = self._patterns.typed_text(screen)
        if await self._is_idle(screen):
            return
        if typed is None and not self._patterns.find_dialog(screen):
            raise self._unknown_screen(Conflict)
        await self._pane.press("Escape")
        if not await self._wait_for(self._is_idle, _REACTION_SECONDS):
            raise Conflict("Escape was pressed in its terminal, and the agent is still working.")
        await asyncio.sleep(_SETTLE_SECONDS)
        # Some agents put the stopped prompt back into the box, where it would block a message.
        if typed == "" and self._patterns.typed_text(await self._pane.read()):
            await self._pane.press("C-c")

    async def send(self, text: str) -> None:
        try:
            await self._pane.require_foreground()
        except Conflict as problem:
            raise NotReady(str(problem)) from None
        screen = await self._pane.read()
        typed = self._patterns.typed_text(screen)
        if await self._is_busy(screen) or self._patterns.find_dialog(screen):
            raise NotReady("It is sent when this turn ends.")
        if typed is None:
            raise self._unknown_screen(NotReady)
        if typed:
            raise NotReady("It is sent once the input box in the terminal is empty.")
        await self._pane.paste(text)
        await self._wait_for(self._shows_typed_text, _REACTION_SECONDS)
        await asyncio.sleep(_SETTLE_SECONDS)
        await self._submit()
        await self._wait_for(self._is_idle, _DRAW_SECONDS, wanted=False)

    async def _submit(self) -> None:
        pasted = self._patterns.typed_text(await self._pane.read())
        if not pasted:  # Enter would answer a dialog that has opened meanwhile
            raise Conflict("The message was pasted into the terminal, but did not show there.")

        async def is_submitted(screen: str) -> bool:
            return self._patterns.typed_text(screen) != pasted

        await self._pane.press("Enter")
        if not await self._wait_for(is_submitted, _REACTION_SECONDS):
            raise Conflict("Enter was pressed, and the message is still in the input box.")

    async def _is_busy(self, screen: str) -> bool:
        """With a status line, Claude Code's screen does not always tell, but its pid file does."""
        return self._patterns.is_busy(screen) or await self._stated_activity() == Activity.WORKING

    async def _is_idle(self, screen: str) -> bool:
        return self._patterns.typed_text(screen) is not None and not await self._is_busy(screen)

    async def _shows_typed_text(self, screen: str) -> bool:
        return bool(self._patterns.typed_text(screen))

    async def _wait_for(
        self, condition: Callable[[str], Awaitable[bool]], seconds: float, wanted: bool = True
    ) -> bool:
        deadline = asyncio.get_running_loop().time() + seconds
        while await condition(await self._pane.read()) != wanted:
            if asyncio.get_running_loop().time() > deadline:
                return False
            await asyncio.sleep(_POLL_SECONDS)
        return True

    def _unknown_screen(self, error: type[Conflict]) -> Conflict:
        return error(
            f"Sessionyard does not recognise the screen of tmux pane {self._pane.id}, "
            "so it sends no keys there."
        )


def request_shown(dialog: Dialog, pending: Sequence[UserRequest]) -> UserRequest | None:
    """The pending request that a dialog asks about. None if that is not certain."""
    is_alone = len(pending) == 1

    def fits(request: UserRequest) -> bool:
        if request.command:
            return dialog.shows_command(request.command, allow_cut=is_alone)
        if dialog.command or request.kind != "permission":
            return False
        names = [squeeze(PurePath(change.path).name) for change in request.changes]
        return all(name in dialog.text for name in names) if names else is_alone

    fitting = list(filter(fits, pending))
    return fitting[0] if len(fitting) == 1 else None
