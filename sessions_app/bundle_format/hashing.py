"""Hashes as OpenAgents defines them: SHA-256 over canonical JSON, or over a file's bytes."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode
_encode_quickly = msgspec.json.Encoder(order="sorted").encode


def canonical(value: object) -> bytes:
    """The standard library's JSON defines it. msgspec is far quicker, and nearly always agrees."""
    plain = msgspec.to_builtins(value)
    if not _has_unusual_float(plain):
        try:
            return _encode_quickly(plain)
        except (TypeError, UnicodeEncodeError):  # a key that is no text, or half a character
            pass
    return _encode(plain).encode(errors="replace")


def _has_unusual_float(value: object) -> bool:
    """One that is not finite or has an exponent, which the two encoders spell differently."""
    pending: list[Any] = [value]
    for each in pending:
        kind = type(each)
        if kind is str:
            continue
        if kind is dict:
            pending += each.values()
        elif kind is list or kind is tuple:
            pending += each
        elif kind is float and each and not 1e-4 <= abs(each) < 1e16:
            return True
    return False


class RunningHash:
    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def add(self, chunk: bytes) -> None:
        self._digest.update(chunk)

    def __str__(self) -> str:
        return f"sha256:{self._digest.hexdigest()}"


def bytes_hash(chunks: Iterable[bytes]) -> str:
    running = RunningHash()
    for chunk in chunks:
        running.add(chunk)
    return str(running)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def value_hash(value: object) -> str:
    return f"sha256:{hashlib.sha256(canonical(value)).hexdigest()}"


def own_hash(receipt: dict[str, object]) -> str:
    """What a receipt's `canonical_json_sha256` must be; it alone has no prefix."""
    unhashed = ("canonical_json_sha256", "signature")
    covered = {name: value for name, value in receipt.items() if name not in unhashed}
    return value_hash(covered).removeprefix("sha256:")
