"""Ask the catalogue for tariffs. It runs apart and briefly: importing it costs 20 MB for good."""

import atexit
import subprocess
import sys
import threading
from functools import lru_cache

import msgspec

from sessions_app.pricing.rates import Tariff

_COMMAND = [sys.executable, "-P", "-m", "sessions_app.pricing.catalogue"]
_LINGER_SECONDS = 3


class _Catalogue:
    """Started by a question, and kept for a moment, since new models come in bursts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, model: str) -> list[Tariff]:
        with self._lock:
            process = self._process or self._start()
            assert process.stdin and process.stdout
            process.stdin.write(msgspec.json.encode(model) + b"\n")
            process.stdin.flush()
            return msgspec.json.decode(process.stdout.readline(), type=list[Tariff])

    def stop(self) -> None:
        with self._lock:
            if self._process:
                process, self._process = self._process, None
                process.kill()
                process.communicate()

    def _start(self) -> subprocess.Popen[bytes]:
        # In a session of its own, so that Ctrl-C does not end it in the middle of an answer.
        self._process = subprocess.Popen(
            _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        timer = threading.Timer(_LINGER_SECONDS, self.stop)
        timer.daemon = True
        timer.start()
        return self._process


_catalogue = _Catalogue()
atexit.register(_catalogue.stop)


@lru_cache(maxsize=1024)
def published_tariffs(model: str) -> list[Tariff]:
    return _catalogue.ask(model) if model else []
