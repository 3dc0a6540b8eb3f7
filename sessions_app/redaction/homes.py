"""Find the user's home folders, here and on other machines, in every spelling of a path."""

import re
from collections.abc import Iterator
from pathlib import Path

from sessions_app.redaction.values import Span

HOME = "home folder"
_MAX_USERS = 100
_SLASH = r"(?:\\{1,8}|\\?/|%5C|%2F)"
_DRIVE = rf"(?:\b[A-Z](?::|%3A)|{_SLASH}(?:mnt|cygdrive){_SLASH}[a-z]|(?<![\w.])/[a-z])"
_WSL_SHARE = rf"{_SLASH}{{1,2}}wsl(?:\$|\.localhost){_SLASH}[\w.-]{{1,40}}"
_PARENT = rf"(?:{_DRIVE}|{_WSL_SHARE}|/var)?{_SLASH}(?:Users|home){_SLASH}"
# Agents name a project's folder after its path, with dashes.
_DASHED_PARENT = r"(?:(?<![\w-])(?:[A-Z]-|-mnt-[a-z]|-var)?)?-(?:Users|home)-"
_ANY_PARENT = re.compile(r"(?:users|home)[\\/%-]")  # far quicker to rule out than a whole path
_START = r"(?=.?[\\/%:-])"  # of either parent; it spares most positions the rest
_END = r"(?![\w-]|\.\w)"
_OWN_FOLDER = re.compile(rf"{_PARENT}([^\\/]+)", re.IGNORECASE)
_WINDOWS_HOME = re.compile(
    rf"{_DRIVE}{_SLASH}Users{_SLASH}(\w[\w.~-]{{0,40}}(?: [\w.-]{{1,40}}(?=[\\/]))?)(?<!\.)",
    re.IGNORECASE,
)
_SHARED_FOLDERS = ("public", "default", "shared", "all users")


class Homes:
    def __init__(self) -> None:
        local = sorted({Path.home(), Path.home().resolve()} - {Path("/")}, reverse=True)
        self._local_pattern = re.compile("|".join(map(_local_spellings, local)) or "(?!)")
        self._local_keywords = [each for home in local for each in (str(home), _dashed(str(home)))]
        self._users: dict[str, tuple[str, re.Pattern[str]]] = {}  # a keyword and a pattern each
        for home in local:
            self.learn_folder(str(home))

    def __len__(self) -> int:
        return len(self._users)

    def learn_folder(self, folder: str) -> None:
        """A session's directory tells whose home it ran in."""
        if found := _OWN_FOLDER.match(folder):
            self._add(found[1])

    def learn_text(self, text: str) -> None:
        """A session in WSL reaches its user's Windows home, which may have another name."""
        if "Users" in text or ":\\users" in text:
            for found in _WINDOWS_HOME.finditer(text):
                self._add(found[1])

    def find(self, text: str) -> Iterator[Span]:
        lowered = text.lower()
        patterns = (
            [self._local_pattern] if any(map(text.__contains__, self._local_keywords)) else []
        )
        if ("home" in lowered or "users" in lowered) and _ANY_PARENT.search(lowered):
            patterns += (pattern for keyword, pattern in self._users.values() if keyword in lowered)
        for pattern in patterns:
            yield from (Span(*found.span(), HOME) for found in pattern.finditer(text))

    def _add(self, user: str) -> None:
        if user in self._users or user.lower() in _SHARED_FOLDERS or len(self._users) >= _MAX_USERS:
            return
        first_word = re.split(r"[^a-z0-9]", user.lower())[0]
        name = re.escape(user).replace(r"\ ", r"(?:\\? |%20)")
        spellings = rf"{_PARENT}{name}{_END}|{_DASHED_PARENT}{_dashed(user)}(?!\w)"
        self._users[user] = first_word, re.compile(f"{_START}(?:{spellings})", re.IGNORECASE)


def _dashed(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", path)


def _local_spellings(home: Path) -> str:
    path, dashed = re.escape(str(home)), _dashed(str(home))
    # A home as short as /root is also the end of other paths, and of XML tags.
    alone = rf"(?:(?<![\w<.~-]{path})|(?<=\\[nt]{path}))" if len(home.parts) < 3 else ""
    return rf"{path}{alone}{_END}|{dashed}(?<=/{dashed})(?!\w)"
