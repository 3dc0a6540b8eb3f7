"""`sessionyard --demo`: a throwaway home with an invented history and the scripted agent."""

import json
import logging
import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from sessions_app.core import clock, config, marks, paths
from sessions_app.core.entries import Json
from sessions_app.core.errors import UserError
from sessionyard.demo.samples import write_samples
from sessionyard.demo.terminal import in_terminal

logger = logging.getLogger(__name__)

_UNREAD_MS = 3600_000  # the sample sessions of the last hour wait for review
# All else is dropped, so that no variable leads to the user's stores, agents or keys.
_KEPT_VARIABLES = ("LANG", "LC_", "TZ", "TERM", "TMPDIR", "PYTHON", "DJANGO_", "SESSIONYARD_TOKEN")
_KEPT_PROGRAMS = ("git", "sh", "cat", "ls", "sleep")


@dataclass(frozen=True)
class Demo:
    home: Path
    users_environment: dict[str, str]
    tasks: list[Json]

    def begin(self, url: str, token: str, launch_url: str | None) -> None:
        """Once the server answers: set the scripted agent to work, and show it. This blocks."""
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        for task in self.tasks:
            body = json.dumps(task | {"cwd": str(self.home / task["cwd"])})
            route = "/api/attempts" if "agents" in task else "/api/sessions"
            # The user may stop the demo while it starts.
            with suppress(ConnectionError), closing(HTTPConnection(urlsplit(url).netloc)) as server:
                server.request("POST", route, body, headers)
                response = server.getresponse()
                if response.status >= 400:
                    logger.error("A task of the demo did not start: %s", response.read().decode())
        if launch_url:
            # The user's browser and its profile are found through the real home and PATH.
            command = [sys.executable, "-P", "-m", "webbrowser", launch_url]
            subprocess.run(command, env=self.users_environment, stdout=subprocess.DEVNULL)


@contextmanager
def demo_home() -> Iterator[Demo]:
    """Point this process and its children at a new home, and remove it afterwards."""
    if not shutil.which("git"):
        raise UserError("The demo makes a sample repository, and `git` is not on PATH")
    original = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="sessionyard-demo-") as folder:
        home = Path(folder).resolve()
        try:
            _enter(home)
            _write_config(home)
            samples = write_samples(home)
            with marks.editing() as edited:
                edited.inbox_since = clock.now() - _UNREAD_MS
            with ExitStack() as terminals:
                for story in (each for each in samples.sessions if each.live):
                    terminals.enter_context(in_terminal(story, home))
                yield Demo(home, original, samples.tasks)
        finally:
            os.environ.clear()
            os.environ.update(original)


def _enter(home: Path) -> None:
    programs = home / "bin"
    programs.mkdir()
    for name in _KEPT_PROGRAMS:
        if found := shutil.which(name):
            (programs / name).symlink_to(Path(found).absolute())
    environment = {
        **{name: value for name, value in os.environ.items() if name.startswith(_KEPT_VARIABLES)},
        "PYTHONUSERBASE": site.getuserbase(),  # a `pip install --user` lies in the real home
        "HOME": str(home),
        "PATH": str(programs),
        "SESSIONYARD_DEMO": "1",
    }
    os.environ.clear()
    os.environ.update(environment)


def _write_config(home: Path) -> None:
    command = [sys.executable, "-P", "-m", "agents_app.scripted_agent"]
    text = (
        f"version = {config.FORMAT_VERSION}\n\n"
        "[agents.scripted]\n"
        'label = "Demo script"\n'
        f"command = {json.dumps(command, ensure_ascii=False)}\n\n"
        '[projects."~/demo-docs"]\n'
        'check = "git diff --check HEAD && ls"\n'
    )
    paths.write_atomically(paths.config(), text.encode())
    (home / ".gitconfig").write_text(
        "[user]\nname = Sessionyard demo\nemail = demo@example.invalid\n"
    )
