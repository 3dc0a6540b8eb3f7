"""Ask the catalogue for tariffs. It runs apart and briefly: importing it costs 11 MB for good."""

import atexit
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version

import msgspec

from sessions_app.core import paths
from sessions_app.pricing.rates import PricingTerms, Tariff
from sessions_app.pricing.supplement import EDITION

_COMMAND = [sys.executable, "-P", "-m", "sessions_app.pricing.catalogue"]
_LINGER_SECONDS = 0.4  # short, so that it is gone before a backlog needs the most memory
_MOST_SAVED = 200  # offers; the whole file is written for each


class _Catalogue:
    """Started by a question, and kept for a moment, since new models come in bursts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._ending = threading.Timer(_LINGER_SECONDS, self.stop)

    def ask(self, offer: PricingTerms) -> list[Tariff]:
        with self._lock:
            self._ending.cancel()
            process = self._process or self._start()
            assert process.stdin and process.stdout
            process.stdin.write(msgspec.json.encode(offer) + b"\n")
            process.stdin.flush()
            answer = process.stdout.readline()
            self._ending = threading.Timer(_LINGER_SECONDS, self.stop)
            self._ending.daemon = True
            self._ending.start()
            return msgspec.json.decode(answer, type=list[Tariff])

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
        return self._process


_catalogue = _Catalogue()
atexit.register(_catalogue.stop)


class PriceList:
    """The published tariffs. Answers are kept in the cache, for the next start too."""

    def __init__(self) -> None:
        self.edition = f"{EDITION}-{version('genai-prices')}"
        self._path = paths.cache() / f"prices-{self.edition}.json"
        self._known: dict[PricingTerms, list[Tariff]] = {}
        with suppress(OSError, msgspec.DecodeError):
            saved = self._path.read_bytes()
            self._known = dict(
                msgspec.json.decode(saved, type=list[tuple[PricingTerms, list[Tariff]]])
            )

    def tariffs(self, offer: PricingTerms) -> list[Tariff]:
        if offer not in self._known:
            self._known[offer] = _ask(offer)
            if len(self._known) <= _MOST_SAVED:
                with suppress(OSError):  # the next start asks again
                    paths.write_atomically(self._path, msgspec.json.encode([*self._known.items()]))
        return self._known[offer]


@lru_cache(maxsize=_MOST_SAVED)
def _ask(offer: PricingTerms) -> list[Tariff]:
    return _catalogue.ask(offer) if offer.model else []
