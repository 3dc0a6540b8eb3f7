"""Which team this machine has joined."""

from contextlib import suppress
from pathlib import Path

from sessions_app.core import paths, versioned_files


class Membership(versioned_files.Versioned, kw_only=True):
    url: str
    user: str
    machine: str
    credential: str
    salt: str  # never sent, so that a hash of unmasked text tells the server nothing
    allow_control: bool = False


class LinkState(versioned_files.Versioned, kw_only=True):
    """What the running server last said of its link, for `sessionyard team status`."""

    connected: bool = False
    problem: str = ""
    waiting: int | None = None  # trees to send; None until they have been counted
    refused: dict[str, str] = {}  # the reasons, by session


def file() -> Path:
    return paths.team() / "membership.json"


def _state_file() -> Path:
    return paths.team() / "link.json"


def load() -> Membership | None:
    return versioned_files.load(file(), Membership)


def save(membership: Membership) -> None:
    _state_file().unlink(missing_ok=True)
    versioned_files.save(file(), membership)


def forget() -> None:
    file().unlink(missing_ok=True)
    _state_file().unlink(missing_ok=True)


def load_state() -> LinkState:
    return versioned_files.load(_state_file(), LinkState) or LinkState()


def save_state(state: LinkState) -> None:
    with suppress(OSError):  # a full disk must not stop the link
        versioned_files.save(_state_file(), state)
