"""Fields of an untrusted record. One of the wrong type reads as absent, and the rest is kept."""

from sessions_app.stores.entries import Json

_MAX_COUNT = 2**40  # so that any sum of counts fits SQLite's integers


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < _MAX_COUNT else 0


def exit_code(value: object) -> int | None:
    return value if type(value) is int and abs(value) < _MAX_COUNT else None


def amount(value: object) -> float | None:
    """A recorded cost. Agents write 0 where they know no price."""
    return float(value) if isinstance(value, int | float) and 0 < value < _MAX_COUNT else None
