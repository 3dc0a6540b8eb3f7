"""What a team server does in its own way, so that both places run the same pages.

On a user's machine `team` is None. A team server sets it from its app's `ready()`.
"""

from collections.abc import Iterator
from typing import Any, Protocol

from sessions_app.core.entries import Entry


class TeamBackend(Protocol):
    """Its sessions also have the fields `owner` and `machine`."""

    def entries(self, row_ids: list[int]) -> dict[int, Entry]:
        """The content of these EntryRows, without those that are gone."""

    def matches(self, query: Any, within: Any) -> Iterator[Any]:
        """The search.matching.Match items for a Query, in one Session's subtree or in all."""

    def own(self, sessions: Any) -> Any:
        """A QuerySet of Sessions, without those that others share with the viewer."""

    def event_range(self) -> tuple[int, int]:
        """The numbers of the oldest and the newest event, whoever may see them."""


team: TeamBackend | None = None
