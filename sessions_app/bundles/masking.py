"""Mask what a bundle must not hold, and keep a list of it for the preview."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sessions_app import paths
from sessions_app.bundles.assignments import is_secret_member
from sessions_app.bundles.layout import Privacy
from sessions_app.bundles.secrets import ASSIGNED, PRIVATE_KEY, Span, find_secrets
from sessions_app.errors import TooLarge
from sessions_app.stores.entries import Change, Entry, Step, Tool
from sessions_app.text import without_escapes

MASK = "[REDACTED]"
MAX_WORDS = 100
MAX_WORD_CHARS = 200
MAX_NESTING = 100
MAX_LISTED = 500

HOME = "home folder"
WORD = "your word"
IMAGE = "image, left out"
_ACCESS_TOKEN = "Sessionyard token"
_SHORTEST_TOKEN = 8  # to mask a shorter one would garble ordinary words
_CUT_WORD = re.compile(r"(?<![!-~])[!-~]{8,}+\Z")
_REMOTE_HOME = re.compile(r"/(?:home|Users)/[^/]+")
_LINE_START = re.compile(r"\n(?:[+ ]|-(?!----END))?")


@dataclass
class Redaction:
    kind: str
    hint: str
    session_id: str
    seq: int | None  # of the first entry that holds it
    count: int = 0


class Masker:
    def __init__(
        self, privacy: Privacy, words: Sequence[str] = (), remote_folders: Iterable[str] = ()
    ) -> None:
        """`remote_folders` are on the user's other machines, and tell the homes there."""
        self.redactions: dict[tuple[str, int], Redaction] = {}
        self.unlisted = 0
        self.place: tuple[str, int | None] = ("", None)
        self._redacting = privacy != "full"
        self._home = _home_pattern(remote_folders) if self._redacting else None
        self._literals = [(_ACCESS_TOKEN, re.compile(re.escape(each))) for each in _access_tokens()]
        self._literals += [(WORD, _word_pattern(word)) for word in checked_words(words)]

    def text(self, text: str) -> str:
        if not text:
            return text
        # Colour codes can lie in the middle of a secret. Text that holds one loses its colours.
        plain = without_escapes(text)
        spans = list(self._secrets(plain))
        if spans:
            text = plain
        elif plain is not text:
            spans = list(self._secrets(text))
        if self._home:
            spans += [Span(*found.span(), HOME) for found in self._home.finditer(text)]
        return self._replaced(text, spans) if spans else text

    def title(self, title: str) -> str:
        """A title may be cut off in the middle of a secret, so its last word goes too."""
        if self._redacting and title.endswith(("…", "...")):
            title = _CUT_WORD.sub("", title.rstrip("….")) + "…"
        return self.text(title)

    def entry(self, entry: Entry) -> Entry:
        if self._redacting:
            for image in entry.images:  # nothing can be masked in a screenshot
                self._note(IMAGE, image.data)
        return replace(
            entry,
            text=self.text(entry.text),
            call_id=self.text(entry.call_id),
            model=self.text(entry.model),
            tool=entry.tool and self._tool(entry.tool),
            changes=[self._change(change) for change in entry.changes],
            images=[] if self._redacting else entry.images,
        )

    def _tool(self, tool: Tool) -> Tool:
        # The subject is often one of the arguments, without the name that gives it away.
        hidden = self._redacting and any(
            isinstance(value, str) and is_secret_member(name, value) and value[:40] in tool.subject
            for name, value in tool.input.items()
        )
        return Tool(
            self.text(tool.name),
            tool.kind,
            MASK if hidden else self.text(tool.subject),
            self._value(tool.input, 0),
            [self.text(path) for path in tool.paths],
            [Step(self.text(step.text), self.text(step.status)) for step in tool.steps],
        )

    def _change(self, change: Change) -> Change:
        path, old, new, patch = map(self.text, (change.path, change.old, change.new, change.patch))
        return Change(path, old, new, patch, change.action)

    def _value(self, value: Any, depth: int, name: str = "") -> Any:
        if isinstance(value, str):
            if self._redacting and is_secret_member(name, value):
                self._note(ASSIGNED, value)
                return MASK
            return self.text(value)
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_NESTING:
            return f"(nested deeper than {MAX_NESTING} levels)"
        if isinstance(value, list):
            return [self._value(member, depth + 1) for member in value]
        return {self.text(key): self._value(each, depth + 1, key) for key, each in value.items()}

    def _secrets(self, text: str) -> Iterator[Span]:
        for kind, pattern in self._literals:
            yield from (Span(*found.span(), kind) for found in pattern.finditer(text))
        if self._redacting:
            yield from find_secrets(text)

    def _replaced(self, text: str, spans: list[Span]) -> str:
        pieces, done = [], 0
        for start, stop, kind in sorted(spans, key=lambda span: (span.start, -span.stop)):
            if start >= done:
                self._note(kind, text[start:stop])
                pieces += [text[done:start], _stand_in(kind, text[start:stop])]
            done = max(done, stop)
        return "".join([*pieces, text[done:]])

    def _note(self, kind: str, secret: str) -> None:
        key = (kind, hash(secret))
        if key not in self.redactions and len(self.redactions) < MAX_LISTED:
            self.redactions[key] = Redaction(kind, _hint(kind, secret), *self.place)
        if (listed := self.redactions.get(key)) is None:
            self.unlisted += 1
            return
        listed.count += 1
        if listed.seq is None:
            listed.session_id, listed.seq = self.place


def checked_words(words: Sequence[str]) -> list[str]:
    distinct = sorted({word.strip() for word in words} - {""})
    if len(distinct) > MAX_WORDS or any(len(word) > MAX_WORD_CHARS for word in distinct):
        raise TooLarge(f"The limit is {MAX_WORDS} words to mask, of {MAX_WORD_CHARS} characters.")
    return distinct


def _stand_in(kind: str, secret: str) -> str:
    if kind == HOME:
        return "~"
    # A key keeps its number of lines, so that a diff of it still adds up.
    line_starts = _LINE_START.findall(secret) if kind == PRIVATE_KEY else []
    return MASK.join(["", *line_starts, ""])


def _hint(kind: str, secret: str) -> str:
    """Enough for its owner to tell which secret it is."""
    if kind in (HOME, WORD):
        return secret
    if kind in (IMAGE, PRIVATE_KEY, _ACCESS_TOKEN):
        return ""
    return f"{secret[: min(8, len(secret) // 4)]}… ({len(secret)} characters)"


def _access_tokens() -> set[str]:
    tokens = {os.environ.get("SESSIONYARD_TOKEN", "").strip()}
    with suppress(FileNotFoundError):
        tokens.add(paths.token().read_text().strip())
    return {token for token in tokens if len(token) >= _SHORTEST_TOKEN}


def _word_pattern(word: str) -> re.Pattern[str]:
    return re.compile(re.escape(word), re.IGNORECASE)


def _home_pattern(remote_folders: Iterable[str]) -> re.Pattern[str] | None:
    homes = {Path.home(), Path.home().resolve()}
    homes |= {Path(found[0]) for found in map(_REMOTE_HOME.match, remote_folders) if found}
    spellings = []
    for home in sorted(homes - {Path("/")}, reverse=True):
        path = re.escape(str(home))
        # A home as short as /root is also the end of other paths, and of XML tags.
        alone = rf"(?:(?<![\w<.~-]{path})|(?<=\\[nt]{path}))" if len(home.parts) < 3 else ""
        spellings.append(rf"{path}{alone}(?![\w-]|\.\w)")
        # Agents name a project's folder after its path, with dashes.
        dashed = re.sub(r"[^A-Za-z0-9]", "-", str(home))
        spellings.append(rf"{dashed}(?<=/{dashed})(?!\w)")
    return re.compile("|".join(spellings)) if spellings else None
