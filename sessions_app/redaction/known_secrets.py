"""Remember detected secrets, and find them again where no pattern would."""

import re
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from sessions_app.core.errors import TooLarge
from sessions_app.redaction.encodings import decoded, unescaped
from sessions_app.redaction.patterns import IMAGE
from sessions_app.redaction.private_keys import BASE64_LINE, PRIVATE_KEY
from sessions_app.redaction.values import Span, ascii_lower, is_random_looking
from sessions_app.redaction.words import slug

MAX_CHARS = 4_000_000
_DFA_CHARS = 4000  # a DFA is quicker, but takes up to 500 bytes for each
_MIN_LENGTH = 6
_MIN_WORD_LENGTH = 8  # of letters alone, or of digits alone
_MIN_SUBSTRING_MATCH = 10  # a shorter value counts only as a whole word
_MAX_WHOLE_LENGTH = 256  # a longer value is matched only by its pieces
_PIECE = 16
_MAX_SECRET_LENGTH = 8192
_TOKEN_TAIL = re.compile(rf"[\w+/=-]{{0,{_PIECE - 1}}}", re.ASCII)
_COOKIE_VALUE = re.compile(r"=([^;\s]{12,})")
# Default passwords, which are also ordinary words of a developer's transcript.
_COMMON_WORDS = frozenset(
    """administrator anonymous anything application cassandra changeit changeme clickhouse
    container database developer development disabled elasticsearch environment example
    external hardcoded incorrect insecure internal keycloak localhost localstack minioadmin
    mosquitto password passwords placeholder postgres postgresql production rabbitmq redacted
    something sonarqube standard superset superuser supabase temporary testuser username
    whatever wordpress""".split()  # noqa: SIM905
)


class KnownSecrets:
    """All values are sought in one pass, in any letter case, by the Aho-Corasick algorithm.

    A long random value is also known by its pieces, so that it is found where it was cut short
    or wrapped over lines.
    """

    def __init__(self) -> None:
        self.values: dict[str, str] = {}  # each one's kind, by its lower-case spelling
        self._pieces: dict[str, str] = {}
        self._size = 0
        self._searcher: BytesAhoCorasick | None = None

    def __len__(self) -> int:
        return len(self.values) + len(self._pieces)

    def add(self, secret: str, kind: str) -> None:
        for value in _spellings(secret[:_MAX_SECRET_LENGTH], kind):
            if len(value) <= _MAX_WHOLE_LENGTH and _is_distinctive(value):
                self._store(self.values, value, kind)
            for start in range(0, len(value) - _PIECE + 1, _PIECE):
                piece = value[start : start + _PIECE]
                if " " not in piece and is_random_looking(piece):
                    self._store(self._pieces, piece, kind)

    def find(self, text: str) -> Iterator[Span]:
        if self._searcher is None:
            self._searcher = BytesAhoCorasick(
                [ascii_lower(value) for value in self.values | self._pieces],
                MatchKind.LeftmostLongest,
                Implementation.DFA if self._size < _DFA_CHARS else Implementation.ContiguousNFA,
            )
        for _, start, stop in self._searcher.find_matches_as_indexes(ascii_lower(text)):
            found = text[start:stop].lower()
            if found in self.values:
                if len(found) >= _MIN_SUBSTRING_MATCH or _is_whole_word(text, start, stop):
                    yield Span(start, stop, self.values[found])
            elif found in self._pieces:  # with what there is of the pieces on both sides
                before = _token_length(text[max(0, start - _PIECE) : start][::-1])
                after = _token_length(text[stop : stop + _PIECE])
                yield Span(start - before, stop + after, self._pieces[found])

    def _store(self, table: dict[str, str], value: str, kind: str) -> None:
        if value.lower() in table:
            return
        table[value.lower()] = kind
        self._size += len(value)
        self._searcher = None
        if self._size > MAX_CHARS:
            raise TooLarge(f"The secrets to mask are past the limit of {MAX_CHARS:,} characters.")


def _spellings(secret: str, kind: str) -> list[str]:
    """The value as found, what it decodes to, and the parts of it that are secrets alone."""
    if kind == IMAGE:
        return []
    if kind == PRIVATE_KEY:
        return BASE64_LINE.findall(unescaped(secret))
    if kind == "cookie":
        return [value for value in _COOKIE_VALUE.findall(secret) if is_random_looking(value)]
    plain = decoded(secret).strip()
    spellings = [secret, unescaped(secret), secret.rstrip(".,:!"), plain, plain.partition(":")[2]]
    # A task's branch is named after its prompt.
    return [*spellings, slug(secret)] if len(slug(secret)) >= _MIN_WORD_LENGTH else spellings


def _is_distinctive(value: str) -> bool:
    """Whether masking it everywhere leaves ordinary text alone."""
    if value.isalpha() or value.isdigit():
        return len(value) >= _MIN_WORD_LENGTH and value.lower() not in _COMMON_WORDS
    return len(value) >= _MIN_LENGTH and len(set(value)) > 3


def _is_whole_word(text: str, start: int, stop: int) -> bool:
    before = text[max(0, start - 2) : start]
    is_option = before[-2:-1] == "-"  # as in -pVALUE
    opens = not before[-1:].isalnum() or not before.isascii() or is_option
    following = text[stop : stop + 1]
    return opens and not (following.isascii() and following.isalnum())


def _token_length(text: str) -> int:
    found = _TOKEN_TAIL.match(text)
    return found.end() if found else 0
