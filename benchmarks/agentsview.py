"""agentsview, set to keep all tool output, with telemetry and update checks off."""

import http.client
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from benchmarks.server import Server, Watcher
from benchmarks.store.calls import Json
from benchmarks.workload import WORKSPACE, Workload, log

VERSION = "0.46.1"
_VENV = WORKSPACE / f"agentsview-{VERSION}"
_EVERY_SESSION = "include_one_shot=true&include_automated=true"
_TOKEN_NAMES = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_creation_input_tokens": "cacheCreationTokens",
    "cache_read_input_tokens": "cacheReadTokens",
}


def install() -> None:
    if not (_VENV / "bin" / "agentsview").exists():
        log(f"Installing agentsview {VERSION} in {_VENV}")
        subprocess.run([sys.executable, "-m", "venv", _VENV], check=True)
        pip = [str(_VENV / "bin" / "pip"), "install", "--quiet", f"agentsview=={VERSION}"]
        subprocess.run(pip, check=True)


class Agentsview(Server):
    name = "agentsview"
    data_folder = ".agentsview"
    history_path = "/api/v1/sessions/sidebar-index?include_one_shot=true&limit=500"
    search_paths = (
        f"/api/v1/search/content?{_EVERY_SESSION}&include_children=true&pattern=",
        "/api/v1/search?limit=30&sort=relevance&q=",  # its search box, which leaves output out
    )
    entry_selector = ".virtual-row"
    environment = {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        config = home / self.data_folder / "config.toml"
        if not config.exists():
            config.parent.mkdir()
            config.write_text("result_content_blocked_categories = []\n")

    def command(self) -> list[str]:
        options = ["--no-browser", "--no-update-check", "--port", str(self.port)]
        return [str(_VENV / "bin" / "agentsview"), "serve", *options]

    def has_indexed(self, workload: Workload) -> bool:
        listed: int = self.json(f"/api/v1/sessions?limit=1&{_EVERY_SESSION}")["total"]
        return listed >= len(workload.sessions)

    def token_totals(self) -> dict[str, int]:
        path = "/api/v1/usage/summary?from=2000-01-01&to=2099-12-31&include_automated=true"
        totals = self.json(path)["totals"]
        return {name: totals[own_name] for name, own_name in _TOKEN_NAMES.items()}

    def has_read(self, session: Json) -> bool:
        return bool(self.json(f"/api/v1/sessions/{session['id']}/messages?limit=1")["messages"])

    def finds(self, needle: Json) -> bool:
        owner = f"agent-{needle['agent_id']}" if needle["agent_id"] else needle["session"]
        matches = self.json(self.search_paths[0] + needle["word"])["matches"] or []
        return any(match["session_id"].rpartition(":")[2] == owner for match in matches)

    def page_path(self, session: Json) -> str:
        return f"/sessions/{session['id']}"

    @contextmanager
    def following(self, session: Json, watcher: Watcher) -> Iterator[None]:
        """Its stream only says that there is news. The fetch that follows is not timed."""
        base = f"/api/v1/sessions/{session['id']}"

        def fetch(event: bytes) -> None:
            if event == b"event: session_updated":
                arrival = time.monotonic()
                watcher(arrival, self.text(f"{base}/messages?direction=desc&limit=50"))

        with self._stream(f"{base}/watch", fetch), self._stream("/api/v1/events", lambda _: None):
            yield

    @contextmanager
    def _stream(self, path: str, on_line: Callable[[bytes], None]) -> Iterator[None]:
        def read(response: http.client.HTTPResponse) -> None:
            with suppress(http.client.IncompleteRead, ConnectionResetError):  # from the shutdown
                for line in response:
                    on_line(line.strip())

        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        with closing(connection), ThreadPoolExecutor() as pool:
            connection.request("GET", path)
            channel = connection.sock
            reading = pool.submit(read, connection.getresponse())
            try:
                yield
            finally:
                channel.shutdown(socket.SHUT_RDWR)
            reading.result()
