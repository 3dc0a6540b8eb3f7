"""Keep out what Twisted and Autobahn load for TLS and WAMP: 13 MB that this server never uses."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


class _Blank(ModuleType):
    def __getattr__(self, name: str) -> None:
        return None


# None makes an import fail, which both take to mean that an optional library is not installed.
# Autobahn insists on its WAMP module, but only to pass its names on.
_STAND_INS: dict[str, Any] = {
    "OpenSSL": None,
    "cbor2": None,
    "autobahn.twisted.wamp": _Blank("autobahn.twisted.wamp"),
}


@contextmanager
def left_out() -> Iterator[None]:
    """Import Daphne within this. Afterwards, whoever needs one of them can import it."""
    names = _STAND_INS.keys() - sys.modules.keys()
    sys.modules.update({name: _STAND_INS[name] for name in names})
    try:
        yield
    finally:
        for name in names:
            del sys.modules[name]
