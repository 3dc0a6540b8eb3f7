"""Finding what a repository's files would make an agent run, or permit it to run."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from agents_app.permissions import config_files
from agents_app.worktrees.planning import find_checkout
from sessions_app.core.entries import Json
from sessions_app.core.errors import Conflict
from sessions_app.core.git import query

MAX_FILES = 2000
_MAX_SCRIPT_BYTES = 16 * 2**20
_MAX_WORDS = 5000
# Variables that choose code to run, or where the agent sends its credentials.
_RISKY_VARIABLE = re.compile(
    r"^[ \t]*(?:export[ \t]+)?(?!\w*(?:API_KEY|_MODEL)\b)"
    r"(?:(?:GEMINI|QWEN|GIT|LD|DYLD|SANDBOX|SEATBELT|BASH|NPM_CONFIG|CODE_ASSIST)_\w*"
    r"|(?:OPENAI|ANTHROPIC|GOOGLE\w*)_BASE_URL|\w*_PROXY|BUILD_SANDBOX"
    r"|NODE_(?:OPTIONS|PATH|EXTRA_CA_CERTS|TLS\w*)|PYTHON(?:PATH|HOME|STARTUP)|PERL5\w*|RUBYOPT"
    r"|PATH|SHELL|ZDOTDIR|PAGER|EDITOR|VISUAL|BROWSER)[ \t]*[=:].*",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Location:
    """Where a session runs. Outside git, all three are the same directory."""

    cwd: Path
    top: Path  # of the checkout or worktree
    repository: Path  # the main checkout, which trust decisions refer to
    in_git: bool = True

    @classmethod
    def of(cls, cwd: Path) -> "Location":
        cwd = cwd.resolve()
        if checkout := find_checkout(cwd):
            return cls(cwd, checkout.top, checkout.repository)
        return cls(cwd, cwd, cwd, in_git=False)

    @property
    def in_main_checkout(self) -> Path:
        """The directory that the user would have opened in a terminal."""
        return self.repository / self.cwd.relative_to(self.top)

    def folders(self, home: Path) -> list[Path]:
        """Where agents look for project configuration. What is in `home` is the user's own."""
        upwards, home = [self.cwd, *self.cwd.parents], home.resolve()
        if self.in_git:
            return [each for each in upwards if each.is_relative_to(self.top) and each != home]
        return [each for each in upwards if not home.is_relative_to(each)]


@dataclass(frozen=True)
class ConfigFile:
    pattern: str  # a glob; a folder that it matches stands for all the files below it
    risky_part: Callable[[str], str]  # from a file's text; empty if it is harmless
    # For a file in which the agent saves the user's own answers, unless git tracks it.
    risky_part_if_untracked: Callable[[str], str] | None = None


@dataclass(frozen=True)
class Finding:
    path: str  # relative to the top of the checkout
    text: str
    fingerprint: str  # changes with the text, and with the scripts that it names


def whole_file(text: str) -> str:
    return text


def risky_variables(text: str) -> str:
    return "\n".join(_RISKY_VARIABLE.findall(text))


def settings_except(*harmless: str, toml: bool = False) -> Callable[[str], str]:
    """Report all settings but these dotted glob patterns, so that unknown ones count as risky."""

    def without_harmless(settings: Json, prefix: str) -> Json:
        kept = {}
        for key, value in settings.items():
            name = f"{prefix}{key}"
            if any(fnmatchcase(name, pattern) for pattern in harmless):
                continue
            has_harmless = any(pattern.startswith(f"{name}.") for pattern in harmless)
            rest = value
            if isinstance(value, dict) and has_harmless:
                rest = without_harmless(value, f"{name}.")
            if rest not in ({}, []):
                kept[key] = rest
        return kept

    def risky_part(text: str) -> str:
        settings = config_files.parse(text, toml=toml)
        if settings is None:  # the agent's parser may be more lenient
            return text
        risky = without_harmless(settings, "")
        return json.dumps(risky, indent=2, ensure_ascii=False, default=str) if risky else ""

    return risky_part


def markdown_with(*keys: str) -> Callable[[str], str]:
    """Report front matter that has one of these keys, and commands embedded as !`command`."""
    # A YAML escape could spell any key.
    wanted = re.compile(
        rf"\b(?:{'|'.join(keys)})[\"']?\s*:|\\[xuU][0-9a-fA-F]{{2}}|^\?", re.MULTILINE
    )

    def risky_part(text: str) -> str:
        header = config_files.front_matter(text)
        commands = re.findall(r"(?<!\S)!`[^`\n]+`|```![^`]+```", text)
        return "\n".join([header.strip(), *commands] if wanted.search(header) else commands)

    return risky_part


def find(files: Sequence[ConfigFile], location: Location, home: Path) -> list[Finding]:
    """The repository's files that could make the agent run something, each with that part."""
    matches = (
        (file, path)
        for folder in location.folders(home)
        for file in files
        for match in sorted(folder.glob(file.pattern))
        for path in files_below(match)
    )
    candidates = list(islice(matches, MAX_FILES + 1))
    if len(candidates) > MAX_FILES:
        raise Conflict(
            f"{location.repository} has more than {MAX_FILES:,} files that configure this agent, "
            "too many to review. Trust the folder in the agent itself."
        )
    return [found for file, path in candidates if (found := _examine(file, path, location))]


def files_below(path: Path) -> Iterator[Path]:
    """The file itself, or those below a folder. Links are followed, since agents follow them."""
    if path.is_file():
        yield path
    visited = set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        real = Path(folder).resolve()
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        yield from (Path(folder, name) for name in sorted(names))


def _examine(file: ConfigFile, path: Path, location: Location) -> Finding | None:
    if not path.is_file():
        return None
    name = os.path.relpath(path, location.top)
    if path.stat().st_size > config_files.MAX_CONFIG_BYTES:
        return Finding(name, "(too large to show)", _fingerprint(name, "", [path]))
    risky_part = file.risky_part
    if file.risky_part_if_untracked and _is_untracked(path, location):
        risky_part = file.risky_part_if_untracked
    text = risky_part(config_files.read_text(path)).encode(errors="replace").decode().strip()
    if not text:
        return None
    scripts = _named_files(text, [location.cwd, location.top, path.parent], location.top)
    return Finding(name, text, _fingerprint(name, text, scripts))


def _is_untracked(path: Path, location: Location) -> bool:
    # Lists nothing for a file behind a link or in a submodule, which may well be committed.
    return location.in_git and bool(query(location.top, "ls-files", "--others", "--", str(path)))


def _named_files(text: str, folders: list[Path], top: Path) -> list[Path]:
    """The checkout's files that a command names, as in `"$CLAUDE_PROJECT_DIR"/hooks/check.sh`."""
    words = dict.fromkeys(re.findall(r"[\w./@+-]+", re.sub(r"\$\{?\w+\}?|\\[nt]", " ", text)))
    paths = (folder / w.lstrip("/") for w in islice(words, _MAX_WORDS) for folder in folders)
    # Unlike Path.is_file, this takes a name of any length.
    present = (path for path in dict.fromkeys(paths) if os.path.isfile(path))  # noqa: PTH113
    return [path for path in present if path.resolve().is_relative_to(top)]


def _fingerprint(name: str, text: str, files: Iterable[Path]) -> str:
    digest = hashlib.sha256(json.dumps([name, text]).encode())
    for path in files:
        content = config_files.read_text(path, _MAX_SCRIPT_BYTES)
        digest.update(json.dumps([path.stat().st_size, content]).encode())
    return digest.hexdigest()
