"""A tmux pane: finding the one that a process runs in, reading it, and typing into it."""

import asyncio
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass

import psutil

from sessions_app.core import programs
from sessions_app.core.errors import Conflict
from sessions_app.core.processes import input_terminal

_TIMEOUT_SECONDS = 5
# An escape could end the paste early, and what follows it would count as keys.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Pane:
    socket: str
    id: str
    tty: str
    process: psutil.Process

    @classmethod
    def of(cls, process: psutil.Process) -> "Pane | None":
        """The pane that the process's environment names. `require_foreground` checks that."""
        with suppress(psutil.Error):
            environment, tty = process.environ(), input_terminal(process)
            socket = environment.get("TMUX", "").rsplit(",", 2)[0]
            pane = environment.get("TMUX_PANE")
            if socket and tty and pane and re.fullmatch(r"%\d+", pane):
                return cls(socket, pane, tty, process)
        return None

    async def read(self) -> str:
        """The visible lines that are not blank."""
        screen = await self._tmux("capture-pane", "-p", "-t", self.id)
        return "".join(f"{line.rstrip()}\n" for line in screen.splitlines() if line.strip())

    async def require_foreground(self) -> None:
        """Make sure that keys sent to the pane reach this process, and nothing else."""
        if not self.process.is_running():
            raise Conflict(f"Process {self.process.pid} has exited. Nothing was sent.")
        state = "#{pane_tty} #{pane_in_mode} #{pane_synchronized}"
        tty, in_mode, synchronized = (
            await self._tmux("display", "-p", "-t", self.id, state)
        ).split()
        groups = await _run("ps", "-o", "pgid=,tpgid=", "-p", str(self.process.pid))
        if tty != self.tty or len(set(groups.split())) != 1:
            raise Conflict(f"Another program is in front in tmux pane {self.id}. Nothing was sent.")
        if in_mode != "0" or synchronized != "0":
            raise Conflict(
                f"Pane {self.id} of tmux is in copy mode, or synchronized with others. "
                "Nothing was sent."
            )

    async def press(self, key: str) -> None:
        await self._tmux("send-keys", "-t", self.id, key)

    async def paste(self, text: str) -> None:
        buffer = f"sessionyard-{secrets.token_hex(4)}"
        await self._tmux("load-buffer", "-b", buffer, "-", stdin=_CONTROL_CHARACTERS.sub("", text))
        await self._tmux("paste-buffer", "-p", "-d", "-b", buffer, "-t", self.id)

    async def show(self) -> str:
        """Select the pane, also in a client that shows another tmux session. Return its name."""
        if await self._tmux("display", "-p", "-t", self.id, "#{pane_tty}") != self.tty:
            raise Conflict(f"Process {self.process.pid} no longer runs in tmux pane {self.id}.")
        await self._tmux("select-window", "-t", self.id, ";", "select-pane", "-t", self.id)
        with suppress(programs.CommandFailed):  # no client is attached
            await self._tmux("switch-client", "-t", self.id)
        name = "#{session_name}:#{window_index}.#{pane_index}"
        return await self._tmux("display", "-p", "-t", self.id, name)

    async def _tmux(self, *arguments: str, stdin: str = "") -> str:
        # Without -u, tmux replaces the borders where there is no locale, as in a service.
        return await _run("tmux", "-u", "-S", self.socket, *arguments, stdin=stdin)


async def _run(*command: str, stdin: str = "") -> str:
    done = await asyncio.to_thread(
        programs.run, "/", *command, stdin=stdin, timeout=_TIMEOUT_SECONDS
    )
    return programs.output(done)
