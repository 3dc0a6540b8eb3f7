"""The words that the user asks to mask, in the spellings that programs give them."""

import re
import unicodedata
from collections.abc import Sequence

from sessions_app.core.errors import TooLarge

WORD = "your word"
MAX_WORDS = 100
MAX_WORD_CHARS = 200

_SEPARATOR = r"(?:[\W_]|%20){0,3}"
_SHORTEST_RESPELLED = 4  # "C++" must not mask every c


def checked_words(words: Sequence[str]) -> list[str]:
    distinct = sorted({word.strip() for word in words} - {""})
    if len(distinct) > MAX_WORDS or any(len(word) > MAX_WORD_CHARS for word in distinct):
        raise TooLarge(f"The limit is {MAX_WORDS} words to mask, of {MAX_WORD_CHARS} characters.")
    return distinct


def slug(text: str) -> str:
    """The text as it would appear in a branch name."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def slugs(word: str) -> list[str]:
    """Programs drop an accented letter, or only its accent."""
    unaccented = unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode()
    return [slug(word), slug(unaccented)]


def word_pattern(word: str) -> re.Pattern[str]:
    """Finds Acme Ltd in any case, and as acme-ltd, acme_ltd or AcmeLtd."""
    spellings = [re.escape(word)]
    for spelling in (word, unicodedata.normalize("NFD", word), *slugs(word)):
        parts = re.findall(r"[^\W_]+", spelling)
        if sum(map(len, parts)) >= _SHORTEST_RESPELLED:
            spellings.append(_SEPARATOR.join(parts))
    return re.compile("|".join(dict.fromkeys(spellings)), re.IGNORECASE)
