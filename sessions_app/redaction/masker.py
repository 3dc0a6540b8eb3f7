"""Mask what an export must not hold, and keep a list of it for the preview."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from sessions_app.core import paths
from sessions_app.core.entries import Entry, FileEdit, PlanStep, Tool
from sessions_app.core.text import without_escapes
from sessions_app.redaction.assignments import ASSIGNED, is_secret_member
from sessions_app.redaction.detection import find_secrets
from sessions_app.redaction.encodings import Encoded, Finder, encoded_parts, find_in_any_encoding
from sessions_app.redaction.homes import HOME, Homes
from sessions_app.redaction.known_secrets import KnownSecrets
from sessions_app.redaction.patterns import IMAGE
from sessions_app.redaction.privacy import Privacy
from sessions_app.redaction.private_keys import PRIVATE_KEY
from sessions_app.redaction.values import Span, is_random_looking
from sessions_app.redaction.words import WORD, checked_words, slugs, word_pattern

MASK = "[REDACTED]"
MAX_NESTING = 100
MAX_LISTED = 500

_ACCESS_TOKEN = "Sessionyard token"
_FROM_ENVIRONMENT = "secret from the environment"
_SHORTEST_TOKEN = 8  # to mask a shorter one would garble ordinary words
_SHORTEST_CUT = 3
_REMEMBERED_SPANS = 100  # a text with more is scanned again
_RECENT_CHARS, _RECENT_TEXTS = 200, 1000
_CUT_WORD = re.compile(r"(?<![!-~])[!-~]{8,}+\Z")
_LINE_START = re.compile(r"\n(?:[+ ]|-(?!----END))?")


@dataclass
class Redaction:
    kind: str
    hint: str
    session_id: str
    seq: int | None  # of the first entry that holds it
    count: int = 0


class _Scan(NamedTuple):
    """What was recognised in a text, and where known secrets may be encoded in it."""

    spans: tuple[Span, ...]
    parts: Encoded


_PLAIN = _Scan((), Encoded(False, ()))  # most texts share it


class Masker:
    """Works in two passes: show it everything with the `learn` methods, and then mask.

    A value that is recognised in one place is then masked in every place, also where nothing
    around it suggests a secret. Without the first pass, only recognisable places are masked.
    """

    def __init__(self, privacy: Privacy, words: Sequence[str] = ()) -> None:
        self.redactions: dict[tuple[str, int], Redaction] = {}
        self.unlisted = 0
        self.location: tuple[str, int | None] = ("", None)
        self.redacting = privacy != "full"
        self._words = checked_words(words)
        self._literals = [(_ACCESS_TOKEN, re.compile(re.escape(each))) for each in _access_tokens()]
        self._literals += [(WORD, word_pattern(word)) for word in self._words]
        self._homes = Homes()
        self._known = KnownSecrets()
        self._scans: dict[int, _Scan] = {}  # of the learned texts, by their hashes
        # What to mask in the latest short texts, since names, paths and ids recur.
        self._recent: dict[str, tuple[str, list[Span]]] = {}
        for name, value in os.environ.items():
            if self.redacting and is_secret_member(name, value) and is_random_looking(value):
                self._known.add(value, _FROM_ENVIRONMENT)

    @property
    def learned(self) -> int:
        """Rises whenever it learns something that may change how an earlier text is masked."""
        return len(self._known) + len(self._homes)

    def learn(self, value: Any) -> None:
        """Remember the secrets in a text, or in a JSON value of any depth."""
        self._recent.clear()
        pending = [("", value)] if self.redacting else []
        while pending:
            name, value = pending.pop()
            if isinstance(value, dict):
                pending += _named_members(value)
                pending += (("", key) for key in value)
            elif isinstance(value, list):
                pending += ((name, member) for member in value)
                if len(value) > 1 and all(isinstance(member, str) for member in value):
                    self._learn_text(" ".join(value))  # it may be a command's arguments
            elif _is_secret(name, value):
                self._known.add(str(value), ASSIGNED)
            if isinstance(value, str):
                self._learn_text(value)

    def learn_entry(self, entry: Entry) -> None:
        tool = entry.tool or Tool("")
        changes = [text for each in entry.changes for text in (each.old, each.new, each.patch)]
        for value in (entry.text, tool.subject, tool.input, *changes):
            if value:
                self.learn(value)

    def learn_folder(self, folder: str) -> None:
        """A session's directory, which may be in a home on another machine."""
        self._recent.clear()
        self._homes.learn_folder(folder)

    def learn_branch(self, branch: str) -> None:
        """Call it last. A task's branch is its prompt, cut at any letter, and then an id."""
        self._recent.clear()
        stem, dash, suffix = branch.rpartition("-")
        if cut := self._truncated_secret(stem):
            ending = rf"{re.escape(cut)}(?=-?{re.escape(dash + suffix)})"
            self._literals.append((WORD, re.compile(ending)))

    def text(self, text: str) -> str:
        if not text:
            return text
        if len(text) > _RECENT_CHARS:
            text, spans = self._to_mask(text)
        else:
            if text not in self._recent:
                if len(self._recent) >= _RECENT_TEXTS:
                    self._recent.clear()
                self._recent[text] = self._to_mask(text)
            text, spans = self._recent[text]
        return self._replaced(text, spans) if spans else text

    def title(self, title: str) -> str:
        """A title may be cut off in the middle of a secret, so its last word goes too."""
        if title.endswith(("…", "...")):
            stem = title.rstrip("….")
            stem = stem.removesuffix(self._truncated_secret(stem))
            title = (_CUT_WORD.sub("", stem) if self.redacting else stem) + "…"
        return self.text(title)

    def entry(self, entry: Entry) -> Entry:
        if self.redacting:
            for image in entry.images:  # nothing can be masked in a screenshot
                self._record(IMAGE, image.data)
        return replace(
            entry,
            text=self.text(entry.text),
            call_id=self.text(entry.call_id),
            model=self.text(entry.model),
            tool=entry.tool and self._tool(entry.tool),
            changes=[self._change(change) for change in entry.changes],
            images=[] if self.redacting else entry.images,
        )

    def _tool(self, tool: Tool) -> Tool:
        # The subject is often one of the arguments, without the name that marks it as secret.
        hidden = self.redacting and any(
            isinstance(value, str) and is_secret_member(name, value) and value[:40] in tool.subject
            for name, value in tool.input.items()
        )
        return Tool(
            self.text(tool.name),
            tool.kind,
            MASK if hidden else self.text(tool.subject),
            self.value(tool.input),
            [self.text(path) for path in tool.paths],
            [PlanStep(self.text(step.text), self.text(step.status)) for step in tool.steps],
        )

    def _change(self, change: FileEdit) -> FileEdit:
        path, old, new, patch = map(self.text, (change.path, change.old, change.new, change.patch))
        return FileEdit(path, old, new, patch, change.action)

    def value(self, value: Any, name: str = "", depth: int = 0) -> Any:
        """A masked copy of a JSON value. `name` is that of the member that holds it."""
        if self.redacting and _is_secret(name, value):
            self._record(ASSIGNED, str(value))
            return MASK
        if isinstance(value, str):
            return self.text(value)
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_NESTING:
            return f"(nested deeper than {MAX_NESTING} levels)"
        if isinstance(value, list):
            return [self.value(member, name, depth + 1) for member in value]
        return {
            self.text(key): self.value(member, label, depth + 1)
            for key, (label, member) in zip(value, _named_members(value), strict=True)
        }

    def _learn_text(self, text: str) -> None:
        text = without_escapes(text)
        if hash(text) in self._scans:
            return
        self._homes.learn_text(text)
        scan = _scan(text, self._find_and_remember)
        if len(scan.spans) + len(scan.parts.runs) <= _REMEMBERED_SPANS:
            self._scans[hash(text)] = scan

    def _find_and_remember(self, text: str) -> Iterator[Span]:
        for span in find_secrets(text):
            self._known.add(text[span.start : span.stop], span.kind)
            yield span

    def _to_mask(self, text: str) -> tuple[str, list[Span]]:
        # Colour codes can occur in the middle of a secret. Text that holds one loses its colours.
        plain = without_escapes(text)
        spans = self._secrets(plain)
        if spans:
            text = plain
        elif plain is not text:
            spans = self._secrets(text)
        if self.redacting:
            spans += self._homes.find(text)
        return text, spans

    def _secrets(self, text: str) -> list[Span]:
        spans, parts = [], None
        if self.redacting:
            scan = self._scans.get(hash(text)) or _scan(text, find_secrets)
            spans, parts = list(scan.spans), scan.parts
        if self._literals or self._known:
            spans += find_in_any_encoding(text, self._find_known, parts)
        return spans

    def _find_known(self, text: str) -> Iterator[Span]:
        for kind, pattern in self._literals:
            yield from (Span(*found.span(), kind) for found in pattern.finditer(text))
        if self._known:
            yield from self._known.find(text)

    def _truncated_secret(self, text: str) -> str:
        """The longest ending of the text with which a word to mask or a known secret begins."""
        words = [each for word in self._words for each in (word.lower(), *slugs(word))]
        secrets = (*words, *self._known.values)
        for start in (found.start() for found in re.finditer(r"(?<![^\W_])\w", text)):
            ending = text[start:].lower()
            if len(ending) >= _SHORTEST_CUT and any(each.startswith(ending) for each in secrets):
                return text[start:]
        return ""

    def _replaced(self, text: str, spans: list[Span]) -> str:
        pieces, done = [], 0
        for start, stop, kind in sorted(spans, key=lambda span: (span.start, -span.stop)):
            if start >= done:
                self._record(kind, text[start:stop])
                pieces += [text[done:start], _replacement(kind, text[start:stop])]
            done = max(done, stop)
        return "".join([*pieces, text[done:]])

    def _record(self, kind: str, secret: str) -> None:
        key = (kind, hash(secret))
        if key not in self.redactions and len(self.redactions) < MAX_LISTED:
            self.redactions[key] = Redaction(kind, _hint(kind, secret), *self.location)
        if (listed := self.redactions.get(key)) is None:
            self.unlisted += 1
            return
        listed.count += 1
        if listed.seq is None:
            listed.session_id, listed.seq = self.location


def _scan(text: str, find: Finder) -> _Scan:
    parts = encoded_parts(text)
    scan = _Scan(tuple(find_in_any_encoding(text, find, parts)), parts)
    return _PLAIN if scan == _PLAIN else scan


def _named_members(members: dict[str, Any]) -> list[tuple[str, Any]]:
    """In `{"name": "DB_PASSWORD", "value": …}`, the value goes by the name beside it."""
    label = members.get("name", members.get("key"))
    return [
        (label if key == "value" and isinstance(label, str) else key, member)
        for key, member in members.items()
    ]


def _is_secret(name: str, value: object) -> bool:
    return bool(name) and type(value) in (str, int) and is_secret_member(name, str(value))


def _replacement(kind: str, secret: str) -> str:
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
