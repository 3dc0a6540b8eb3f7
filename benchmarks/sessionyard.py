"""Sessionyard, as installed beside the Python that runs the benchmark."""

import json
import re
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosedOK
from websockets.sync.client import ClientConnection, connect

from benchmarks.server import Server, Watcher
from benchmarks.store.calls import Json
from benchmarks.workload import Workload

_PROGRAM = str(Path(sys.executable).with_name("sessionyard"))
_TOKEN = secrets.token_urlsafe()
_TIMELINE_PAUSE_SECONDS = 2.5  # as in static/js/session.js
_HIDDEN_PAUSE_SECONDS = 2  # as in static/js/live.js
_TOKEN_NAMES = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
}


class Sessionyard(Server):
    name = "Sessionyard"
    data_folder = ".openagents"
    history_path = "/sessions/"
    search_paths = ("/api/search?q=", "/search/?q=")
    entry_selector = "#entries > .entry"
    environment = {"SESSIONYARD_TOKEN": _TOKEN}
    headers = {"Authorization": f"Bearer {_TOKEN}"}

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.login_url = f"{self.url}/static/css/logo.svg?token={_TOKEN}"  # leaves the cache empty
        self.hidden_tabs: list[Json] = []  # the sessions whose pages are in the background

    def command(self) -> list[str]:
        return [_PROGRAM, "serve", "--no-browser", "--port", str(self.port)]

    def set_up_for_daily_use(self) -> None:
        """The agents are named, since none is installed in the scratch home."""
        command = [_PROGRAM, "connect", "--yes", "claude", "codex", "opencode"]
        subprocess.run(command, env=self.variables(), check=True, stdout=subprocess.DEVNULL)

    def is_current(self) -> bool:
        return not self.json("/api/index")["busy"]

    def has_indexed(self, workload: Workload) -> bool:
        return self.is_current()

    def has_listed(self, workload: Workload) -> bool:
        progress = self.json("/api/index")
        return bool(progress["output_only"] or not progress["busy"])

    def token_totals(self) -> dict[str, int]:
        sessions, following = [], "/api/sessions?limit=1000"
        while following:
            page = self.json(following)
            sessions += page["sessions"]
            following = page["next"]
        return {
            name: sum(session[own_name] for session in sessions)
            for name, own_name in _TOKEN_NAMES.items()
        }

    def has_read(self, session: Json) -> bool:
        return bool(self.json(f"/api/sessions/{session['id']}")) and self.is_current()

    def finds(self, needle: Json) -> bool:
        hits = self.json(f"/api/search?q={needle['word']}")["hits"]
        holders = (self.json(f"/api/sessions/{hit['session_id']}")["native_id"] for hit in hits)
        return (needle["agent_id"] or needle["session"]) in holders

    def page_path(self, session: Json) -> str:
        return f"/sessions/{self.json('/api/sessions/' + session['id'])['id']}/"

    @contextmanager
    def following(self, session: Json, watcher: Watcher) -> Iterator[None]:
        """Loads the page, and then takes rendered HTML from its websocket as its script does."""
        path = self.page_path(session)
        cursor = dict(re.findall(r'data-(revision|epoch|events)="(-?\d+)"', self.text(path)))
        query = urlencode({"page": "session", "session": path.split("/")[2], **cursor})
        address = f"ws://127.0.0.1:{self.port}/live/?{query}"
        with ThreadPoolExecutor() as pool:
            with connect(address, additional_headers=self.headers, proxy=None) as socket:
                page = _OpenPage(self, path, is_hidden=session in self.hidden_tabs)
                tasks = [pool.submit(page.take_updates, socket, watcher), pool.submit(page.redraw)]
                yield
            for task in tasks:
                task.result()


class _OpenPage:
    """The requests that static/js/session.js makes while a session grows."""

    def __init__(self, server: Server, path: str, is_hidden: bool) -> None:
        self._server, self._path, self._is_hidden = server, path, is_hidden
        self._tree_entries = 0
        self._timeline_due, self._closed = threading.Event(), threading.Event()

    def take_updates(self, socket: ClientConnection, watcher: Watcher) -> None:
        try:
            with suppress(ConnectionClosedOK):
                socket.send("hidden" if self._is_hidden else "shown")
                while True:
                    line = ""
                    while not line.endswith("\n"):
                        line += socket.recv(decode=True)
                    arrival, update = time.monotonic(), json.loads(line)
                    watcher(arrival, "".join(html for _, html in update.get("entries", ())))
                    if self._is_hidden:  # and it draws nothing
                        time.sleep(_HIDDEN_PAUSE_SECONDS)
                    socket.send("ack")
                    if "tree_entries" in update and not self._is_hidden:
                        self._tree_entries = update["tree_entries"]
                        self._timeline_due.set()
        finally:
            self._closed.set()
            self._timeline_due.set()

    def redraw(self) -> None:
        while self._timeline_due.wait() and not self._closed.is_set():
            self._timeline_due.clear()
            self._server.text(f"{self._path}timeline/")
            self._server.text(f"{self._path}slow-calls/")
            if self._closed.wait(max(_TIMELINE_PAUSE_SECONDS, self._tree_entries / 1000)):
                return
