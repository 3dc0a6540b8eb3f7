"""Errors that the caller can mend. The command prints them; HTTP answers with their status."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class Refusal(Exception):
    """Bad input. The message names the cause and, where there is one, the remedy."""

    status = 400


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    """A sound request that the present state does not allow."""

    status = 409


class TooLarge(Refusal):
    status = 413


class NewerFormat(Conflict):
    def __init__(self, place: object, found: object, known: int) -> None:
        super().__init__(
            f"{place} has format version {found}, and this Sessionyard reads up to {known}. "
            "It was left untouched; upgrade Sessionyard."
        )


class Unavailable(Refusal):
    """Nothing is wrong with the request; it may work later."""

    status = 503


def describe(error: "ValidationError") -> str:
    """Each fault with the field that has it, on one line."""
    faults = []
    for fault in error.errors():
        place, problem = ".".join(map(str, fault["loc"])), fault["msg"]
        faults.append(f"{place and f'{place}: '}{problem.removeprefix('Value error, ')}")
    return "; ".join(faults)
