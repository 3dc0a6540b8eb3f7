"""The real agents' terminal interfaces, in a tmux server of the test's own."""

import shlex
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.agent_env import update_json, write
from tests.support.yard import require, until

# How each is started so that it asks before a command, and what it shows when it is ready.
INTERFACES = {
    "claude-code": ("claude --permission-mode default", "manual mode on"),
    "qwen-code": ("qwen --approval-mode default", "Type your message"),
    "gemini-cli": ("gemini", "Type your message"),
    "codex": ("codex --sandbox read-only --ask-for-approval on-request", "Ask Codex"),
    "opencode": ("opencode", "Ask anything"),
}


class Terminal:
    def __init__(self, tmux, pane):
        self.tmux, self.pane = tmux, pane

    def screen(self):
        return self.tmux.run("capture-pane", "-p", "-t", self.pane)

    def shows(self, text):
        try:
            until(lambda: text in self.screen(), 60)
        except AssertionError:
            pytest.fail(f"{text!r} is not on the screen:\n{self.screen()}")

    def press(self, key):
        self.tmux.run("send-keys", "-t", self.pane, key)

    def type(self, text):
        self.tmux.run("send-keys", "-t", self.pane, "-l", text)
        self.shows(text[-20:])

    def say(self, text):
        self.type(text)
        time.sleep(0.5)  # an Enter right after other keys counts as part of a paste
        self.press("Enter")

    @property
    def is_open(self):
        return self.pane in self.tmux.run("list-panes", "-a", "-F", "#{pane_id}").split()


class Tmux:
    def __init__(self, yard, socket, directory):
        self.yard, self.socket, self.directory = yard, socket, directory
        self.run("new-session", "-d", "-x", "120", "-y", "50", "sh")

    def run(self, *arguments):
        command = ["tmux", "-u", "-S", self.socket, *map(str, arguments)]
        return subprocess.check_output(command, env=self.yard.env, text=True).rstrip("\n")

    def window(self, command):
        options = ("-d", "-P", "-F", "#{pane_id}", "-c", self.directory)
        return Terminal(self, self.run("new-window", *options, command))

    def start(self, agent, *, in_tmux=True):
        """With in_tmux=False the agent, and so Sessionyard, cannot tell that this is tmux."""
        command, ready = INTERFACES[agent]
        hide = "" if in_tmux else "env -u TMUX -u TMUX_PANE "
        terminal = self.window(shlex.join(["sh", "-c", f"exec {hide}{command}"]))
        terminal.shows(ready)
        return terminal


def prepare_opencode(home):
    """Have it ask, and find the npm package that it would otherwise install before any plugin."""
    folder = home / ".config/opencode"
    update_json(folder / "opencode.json", {"permission": {"bash": "ask", "edit": "ask"}})
    (folder / "node_modules").mkdir()
    installed = {"dependencies": {"@opencode-ai/plugin": "*"}}
    write(folder / "package-lock.json", {"packages": {"": installed}})


@pytest.fixture
def connected(real, yard):
    """A Driver whose agent has been through `sessionyard connect`, with its server running."""
    prepare_opencode(yard.home)
    yard.run("connect", "--yes")
    real.serve()
    return real


@pytest.fixture
def tmux(yard):
    require(shutil.which("tmux"), "tmux is not on PATH")
    with tempfile.TemporaryDirectory() as short:  # a socket's path may have only about 100 bytes
        server = Tmux(yard, str(Path(short, "tmux")), yard.home / "work/repo")
        yield server
        for pane in server.run("list-panes", "-a", "-F", "#{pane_id}").split():
            print(*filter(str.strip, Terminal(server, pane).screen().splitlines()), sep="\n")
        server.run("kill-server")
        for process in psutil.process_iter():  # such as Codex's daemon
            with suppress(psutil.Error):
                is_server = any(process.pid == each.process.pid for each in yard.servers)
                if process.environ().get("HOME") == str(yard.home) and not is_server:
                    process.kill()
