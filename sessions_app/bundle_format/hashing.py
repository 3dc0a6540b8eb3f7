"""Hashes as OpenAgents defines them: SHA-256 over canonical JSON, or over a file's bytes."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import msgspec

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


def canonical(value: object) -> bytes:
    return _encode(msgspec.to_builtins(value)).encode(errors="replace")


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
    return bytes_hash([canonical(value)])


def own_hash(receipt: dict[str, object]) -> str:
    """What a receipt's `canonical_json_sha256` must be; it alone has no prefix."""
    unhashed = ("canonical_json_sha256", "signature")
    covered = {name: value for name, value in receipt.items() if name not in unhashed}
    return value_hash(covered).removeprefix("sha256:")
