"""Text as the server searches it: its words in order, folded, with a space on both sides of each.

PostgreSQL's own parser keeps paths and addresses whole, and forgets positions past 16,383. So its
index only says which words an entry has, and a phrase is then looked for in this text.
"""

import re
import unicodedata

from sessions_app.core.text import searchable

_MAX_BYTES = 900_000  # PostgreSQL indexes at most 1 MB of one entry's words
_LONGEST_WORD = 100
_ASCII_FOLDING = bytes(
    ord(chr(byte).lower()) if chr(byte).isalnum() and byte < 128 else 32 if byte < 128 else byte
    for byte in range(256)
)
_ACCENT = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")


def words_of(text: str) -> str:
    """With the parts of each camelCase name, as on a machine."""
    line = " ".join(fold(searchable(text))).encode()
    return f" {line[:_MAX_BYTES].decode(errors='ignore').rstrip()} "


def fold(encoded: bytes) -> list[str]:
    """The words, in lower case and without accents."""
    words = encoded.translate(_ASCII_FOLDING).decode().split()
    if not encoded.isascii():
        words = [part for word in words for part in ([word] if word.isascii() else _parts(word))]
    if max(map(len, words), default=0) > _LONGEST_WORD:
        words = [word[:_LONGEST_WORD] for word in words]
    return words


def _parts(word: str) -> list[str]:
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word.lower()))
    return _WORD.findall(unicodedata.normalize("NFC", bare))
