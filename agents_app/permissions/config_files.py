"""Reads agents' settings and trust files, which may come from an untrusted repository."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyjson5

from sessions_app.core.entries import Json

MAX_CONFIG_BYTES = 2**20
_TRUST_LEVELS = {"TRUST_FOLDER": True, "TRUST_PARENT": True, "DO_NOT_TRUST": False}
_FRONT_MATTER = re.compile(r"\A\W*?---.*?\n(.*?)(?:^---\s*$|\Z)", re.DOTALL | re.MULTILINE)


def parse(text: str, *, toml: bool = False) -> Json | None:
    """A TOML table, or a JSON object that may have comments. None if the text is neither."""
    try:
        parsed = tomllib.loads(text) if toml else pyjson5.decode(text.strip("\ufeff \n") or "{}")
    except (ValueError, RecursionError, pyjson5.Json5Exception):
        return None
    return parsed if isinstance(parsed, dict) else None


def read_text(path: Path, limit: int = MAX_CONFIG_BYTES) -> str:
    """The start of a regular file; empty for anything else, such as a link to a device."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(limit).decode(errors="replace")
    except OSError:
        return ""


def load(path: Path, limit: int = MAX_CONFIG_BYTES) -> Json:
    """A file's settings; empty if it is missing or malformed."""
    return parse(read_text(path, limit), toml=path.suffix == ".toml") or {}


def lookup(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def strings_at(all_settings: Iterable[Json], *keys: str) -> list[str]:
    """The strings in the list that each of the settings has under these keys."""
    values = (lookup(settings, *keys) for settings in all_settings)
    return [s for value in values if isinstance(value, list) for s in value if isinstance(s, str)]


def front_matter(text: str) -> str:
    found = _FRONT_MATTER.match(text)
    return found[1] if found else ""


def home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())


def folder_trust(record: Path, directory: Path) -> bool | None:
    """Look a directory up in the trustedFolders.json of Gemini CLI or Qwen Code.

    The rule for the nearest enclosing folder wins, and distrust wins a tie. None if no rule
    applies.
    """
    matching = []
    for name, level in load(record).items():
        folder = (Path(name).parent if level == "TRUST_PARENT" else Path(name)).resolve()
        if str(level) in _TRUST_LEVELS and directory.is_relative_to(folder):
            matching.append((-len(folder.parts), _TRUST_LEVELS[level]))
    return min(matching)[1] if matching else None
