"""Errors that the user can fix. The CLI prints them, and HTTP responses use their status."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """Bad input. The message names the cause and, where there is one, the remedy."""

    status = 400


class NotFound(UserError):
    status = 404


class Conflict(UserError):
    """A valid request that the current state does not allow."""

    status = 409


class TooLarge(UserError):
    status = 413


class NewerFormat(Conflict):
    def __init__(self, place: object, found: object, known: int) -> None:
        super().__init__(
            f"{place} has format version {found}, and this Sessionyard reads up to {known}. "
            "It was left untouched; upgrade Sessionyard."
        )


class Unavailable(UserError):
    """Nothing is wrong with the request; it may work later."""

    status = 503


def reject_unknown(what: str, given: Iterable[str], known: Iterable[str]) -> None:
    """For validators: raise a ValueError that names the first unknown name, and the choices."""
    choices = sorted(known)
    for name in given:
        if name not in choices:
            hint = f"the choices are {', '.join(choices)}" if choices else f"this takes no {what}s"
            raise ValueError(f"unknown {what} {name[:100]!r}; {hint}")


def describe_validation_error(error: "ValidationError") -> str:
    """Each error with its field, on one line."""
    messages = []
    for detail in error.errors():
        steps = (f" (item {n + 1})" if isinstance(n, int) else f".{n}" for n in detail["loc"])
        place, problem = "".join(steps).lstrip(". "), detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "missing":
            messages.append(f"{place} is required")
        else:
            messages.append(f"{place}: {problem}" if place else problem)
    return "; ".join(messages)
