"""What VS Code and its forks keep for every workspace, and their logs of patches."""

import posixpath
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

import msgspec

from sessions_app.core import records
from sessions_app.core.entries import Json
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.readers.fields import mapping, uri_path
from sessions_app.readers.files import read_optional_json

_WHOLE, _SET, _PUSH, _DELETE = range(4)
# A chat has a value for every 20 bytes, which is more than one record may have.
_MAX_VALUES = 8_000_000
_LEVELS_ABOVE_A_TURN = 3  # a patch, its value, and the list of turns
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])


def workspace_directory(storage: Path) -> str:
    """The folder that was open, or that of the file which lists several."""
    workspace = read_optional_json(storage / "workspace.json")
    listing = uri_path(workspace.get("workspace"))
    is_saved = listing.endswith(".code-workspace")
    return uri_path(workspace.get("folder")) or (posixpath.dirname(listing) if is_saved else "")


def decode(data: bytes) -> Json | None:
    """A chat or a patch. In a large one, the limit on a record's values applies to each turn."""
    if (whole := records.decode(data)) is not None or len(data) <= records.MAX_VALUES:
        return whole
    if sum(map(data.count, b",[{")) > _MAX_VALUES:
        return None
    return mapping(_in_parts(data.removeprefix(BOM_UTF8), _LEVELS_ABOVE_A_TURN)) or None


def _in_parts(data: bytes, levels: int) -> object:
    if (whole := records.decode_value(data)) is not None or not levels:
        return whole
    try:
        members = _MEMBERS.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if isinstance(members, list):
        return [_in_parts(bytes(each), levels - 1) for each in members]
    return {name: _in_parts(bytes(each), levels - 1) for name, each in members.items()}


def replay(patches: list[Json | None]) -> tuple[Json, int]:
    """The object that a log of patches builds, and how many of them could not be applied."""
    state: Json = {}
    damaged = 0
    for patch in patches:
        try:
            if patch is None:
                raise ValueError("not a patch")
            if patch["kind"] == _WHOLE:
                state = mapping(patch["v"])
            else:
                _apply(state, patch)
        except SHAPE_ERRORS:
            damaged += 1
    return state, damaged


def _apply(target: Any, patch: Json) -> None:
    *parents, name = patch["k"]
    for parent in parents:
        target = target[parent]
    if patch["kind"] == _PUSH:
        members = target.setdefault(name, [])
        members[patch.get("i", len(members)) :] = patch.get("v") or []
    elif patch["kind"] in (_SET, _DELETE):
        target[name] = patch.get("v")
    else:
        raise ValueError("an unknown kind of patch")
