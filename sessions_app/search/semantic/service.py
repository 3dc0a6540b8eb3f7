"""Keeps the vectors current, and merges hits by meaning with hits by words."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from types import ModuleType

from django.db import connections

from sessions_app.core import config
from sessions_app.core.errors import UserError
from sessions_app.core.text import counted
from sessions_app.models import EntryRow, Session
from sessions_app.search import matching
from sessions_app.search.matching import Match
from sessions_app.search.query import Query

_WAIT_SECONDS = 1.5  # for the update that a search starts
_MERGED_WORD_HITS, _MEANING_HITS = 60, 10
_RANK_OFFSET = 10  # of reciprocal rank fusion


def _settings() -> config.SemanticConfig:
    return config.load_last_valid(config.SearchConfig).semantic


def _vectors() -> ModuleType:
    try:
        from sessions_app.search.semantic import vectors
    except ImportError as error:
        raise UserError(
            f"Search by meaning needs {error.name}. Install sessionyard[semantic]."
        ) from None
    return vectors


def update() -> Iterator[int]:
    """Bring the vectors up to date, yielding how many sessions are left. Off, it does nothing."""
    if _settings().enabled:
        yield from _vectors().update(_settings().model)


class _Updater:
    """A search starts it, so an idle server does no work for a feature that nobody is using."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self.left: int | None = None  # None until the model is loaded
        self.problem = ""

    def catch_up(self) -> None:
        with self._lock:
            if self._thread and self._thread.is_alive():
                return
            thread = self._thread = threading.Thread(target=self._run, name="vectors", daemon=True)
            thread.start()
        thread.join(_WAIT_SECONDS)

    def _run(self) -> None:
        try:
            for self.left in update():
                self.problem = ""
            self.left, self.problem = 0, ""
        except UserError as error:
            self.problem = str(error)
        finally:
            connections.close_all()


_updater = _Updater()


def merged(query: Query, by_words: Iterator[Match]) -> Iterator[Match]:
    if not (_settings().enabled and query.is_plain_language):
        return by_words
    _updater.catch_up()
    if _updater.problem or _updater.left is None:
        query.problems.append(_updater.problem or "Search by meaning is loading its model.")
        return by_words
    if _updater.left:
        query.problems.append(
            f"Search by meaning lacks {counted(_updater.left, 'older session')} yet."
        )
    groups: dict[int, list[Match]] = defaultdict(list)
    for match in islice(by_words, _MERGED_WORD_HITS):
        groups[match.session_row].append(match)
    scores = {row: 1 / (_RANK_OFFSET + rank) for rank, row in enumerate(groups)}
    for rank, match in enumerate(_by_meaning(query), 1):
        scores[match.session_row] = scores.get(match.session_row, 0) + 1 / (_RANK_OFFSET + rank)
        groups.setdefault(match.session_row, [match])
    ranked = sorted(groups, key=lambda row: -scores[row])
    return chain((match for row in ranked for match in groups[row]), by_words)


def _by_meaning(query: Query) -> Iterator[Match]:
    among = matching.session_ids(query)
    for session_id, seq in _vectors().nearest(
        _settings().model, " ".join(query.words), among, _MEANING_HITS
    ):
        sessions = Session.objects.filter(id=session_id)
        if (
            row := EntryRow.objects.filter(session__in=sessions, seq__gte=seq)
            .order_by("seq")
            .first()
        ):
            yield Match(row.id, row.session_id, note="Similar in meaning")
