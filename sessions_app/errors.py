"""Errors that the caller can mend. The command prints them; HTTP answers with their status."""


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
