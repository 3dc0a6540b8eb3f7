"""The modes and models that each agent offered when it last opened a session."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from sessions_app.core import paths


class Capabilities(Struct, kw_only=True):
    version: int = 1
    modes: dict[str, str] = {}  # labels by id
    models: dict[str, str] = {}
    forks: bool = False


def latest(agent: str) -> Capabilities:
    """Empty until the agent has run once."""
    try:
        return msgspec.json.decode(_path(agent).read_bytes(), type=Capabilities)
    except (OSError, msgspec.DecodeError):
        return Capabilities()


def remember(agent: str, capabilities: Capabilities) -> None:
    if capabilities != latest(agent):
        with suppress(OSError):  # it only fills a form
            paths.write_atomically(_path(agent), msgspec.json.encode(capabilities))


def _path(agent: str) -> Path:
    return paths.cache() / "offers" / f"{quote(agent, safe='')}.json"
