"""What a finder reports, and the tests that tell a secret value from a word or a placeholder."""

import re
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    stop: int
    kind: str


_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*\Z|\$[a-z_]+\Z|\$\d?\Z|\$env:"  # a shell's variable
    r"|%[A-Za-z_]\w*%\Z|%[-.\d]*[a-z]\Z|%[({]|\{[{%]|#\{|<[%?]"  # a template's
    r"|<[^>]*>|\{[^}]*\}|\[[^\]]*\]"
    r"|~/|\.{0,2}/[a-z.]+/|--|https?://|\W+\Z|x+\Z"
    r"|(?i:true|false|null|none|nil|undefined|password|secret|token|string|required|optional)\W?\Z"
)
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|(?<![A-Za-z0-9])[A-Z]{3,}(?![A-Za-z0-9])")
_DIGIT, _UPPER, _LOWER = re.compile("[0-9]"), re.compile("[A-Z]"), re.compile("[a-z]")
_SAMPLE_CHARS = 256
_MAX_WORD_SHARE = 0.6


def is_placeholder(value: str) -> bool:
    """Whether it only stands for a secret, as `$TOKEN`, `<password>` or a path does."""
    return _PLACEHOLDER.match(value) is not None


def has_digit_and_letter(value: str) -> bool:
    return bool(_DIGIT.search(value) and (_LOWER.search(value) or _UPPER.search(value)))


def is_random_looking(value: str) -> bool:
    """Whether too little of it could be words for it to be a name, a path or prose."""
    sample = value[:_SAMPLE_CHARS]
    in_words = sum(map(len, _WORD.findall(sample)))
    return len(set(sample)) > 5 and in_words < _MAX_WORD_SHARE * sum(map(str.isalnum, sample))


def is_generated(value: str) -> bool:
    """Whether it looks drawn at random from both cases and digits. A hash or a UUID does not."""
    mixed = _DIGIT.search(value) and _UPPER.search(value) and _LOWER.search(value)
    return bool(mixed) and is_random_looking(value)


def ascii_lower(text: str) -> bytes:
    """One lower-case byte for each character, so that offsets into it are the text's own."""
    return text.encode("ascii", "replace").lower()
