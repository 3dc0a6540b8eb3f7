"""Enforces `limits.working_sessions`. Further sessions wait for a slot, in order."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class _Claim:
    ancestors: Sequence[str]
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class Slots:
    def __init__(self) -> None:
        self.limit = 1
        self._claims: dict[str, _Claim] = {}  # in the order in which they were made
        self._lenders: Counter[str] = Counter()

    def claim(self, session_id: str, ancestors: Sequence[str], limit: int) -> asyncio.Event:
        """The event is set once the session may work. Claiming again changes nothing."""
        self.limit = limit
        claim = self._claims.setdefault(session_id, _Claim(ancestors))
        self._grant()
        return claim.granted

    def release(self, session_id: str) -> None:
        if self._claims.pop(session_id, None):
            self._grant()

    @contextmanager
    def lent(self, session_id: str) -> Iterator[None]:
        """While a session waits for a child, only its descendants may use its slot."""
        self._lenders[session_id] += 1
        self._grant()
        try:
            yield
        finally:
            self._lenders -= Counter([session_id])

    def _grant(self) -> None:
        holders = {name for name, claim in self._claims.items() if claim.granted.is_set()}
        used = self._slots_used(holders)
        for name, claim in self._claims.items():
            if name in holders:
                continue
            used_if_granted = self._slots_used(holders | {name})
            if used_if_granted <= max(self.limit, used):
                claim.granted.set()
                holders.add(name)
                used = used_if_granted

    def _slots_used(self, holders: set[str]) -> int:
        """A session that has lent its slot to a working descendant is not counted."""
        ancestors = {each for name in holders for each in self._claims[name].ancestors}
        return len(holders - (ancestors & self._lenders.keys()))
