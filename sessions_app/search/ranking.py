"""The order of a search's hits across sessions."""

from collections.abc import Iterator

from sessions_app.search import matching
from sessions_app.search.matching import HITS_PER_SESSION, Group, Groups, Match
from sessions_app.search.query import Query

SAMPLED_MATCHES = 2000
LEADERS = 40  # sessions, which fill four pages
_LEAST_STEP = 10  # between sampled matches; fewer matches are all looked up at once
# A session's score rises with its number of hits, and falls with its age in these units.
_RECENT_MS = 7 * 24 * 3600 * 1000
_TITLE_FACTOR, _PROMPT_FACTOR = 4, 2


def across_sessions(query: Query) -> Iterator[Match]:
    """Exact phrase matches rank first, then prose and titles before output, then by score.

    It is lazy, so a page that prose can fill never touches the far larger index of output.
    """
    if not query.phrases:
        yield from matching.by_filters(query)
        return
    verbatim, left = query.verbatim(), []
    for prose in (True, False):
        found = _Matches(query, prose)
        if verbatim is None:
            yield from found.best_first()
            continue
        groups = found.all_groups()
        close = _Matches(verbatim, prose).all_groups() if groups else {}
        both = close.keys() & groups.keys()
        yield from _best_first({row: _merged(close[row], groups.pop(row)) for row in both})
        left.append(groups)
    for groups in left:
        yield from _best_first(groups)


class _Matches:
    """A query's matches in one of the two indexes. Titles go with the prose."""

    def __init__(self, query: Query, prose: bool) -> None:
        self._query, self._ids = query, matching.matching_ids(query, prose)
        self._titled = matching.titled_sessions(query) if prose and not query.kinds else set()

    def all_groups(self) -> Groups:
        return self._groups(self._ids, self._titled)

    def best_first(self) -> Iterator[Match]:
        """Of a common word's matches, only the leaders' are looked up until more are asked for."""
        if leaders := self._leaders():
            their_ids = sorted(matching.entry_ids_of(leaders).intersection(self._ids))
            yield from _best_first(self._groups(their_ids, leaders & self._titled))
        groups = self.all_groups()
        yield from _best_first({row: groups[row] for row in groups.keys() - leaders})

    def _leaders(self) -> set[int]:
        """The sessions that score best in an even sample of the matches, if those are many.

        A session's entries mostly have neighbouring ids, so the sample counts it closely.
        """
        step = len(self._ids) // SAMPLED_MATCHES
        if step < _LEAST_STEP:
            return set()
        sample = self._groups(self._ids[::step], titled=set())
        if len(sample) < 2 * LEADERS:  # a filter has left too little to judge by
            return set()
        for row, group in sample.items():
            sample[row] = group._replace(size=group.size * step, in_title=row in self._titled)
        return set(_ranked(sample)[:LEADERS])

    def _groups(self, entry_ids: list[int], titled: set[int]) -> Groups:
        groups = matching.session_groups(self._query, entry_ids)
        groups |= matching.first_entries(self._query, titled - groups.keys())
        return groups | {row: groups[row]._replace(in_title=True) for row in titled & groups.keys()}


def _merged(first: Group, whole: Group) -> Group:
    if not (first.size and whole.size):
        return whole
    entry_ids = dict.fromkeys(f"{first.entry_ids},{whole.entry_ids}".split(","))
    return whole._replace(entry_ids=",".join(entry_ids))


def _best_first(groups: Groups) -> Iterator[Match]:
    for row in _ranked(groups):
        group = groups[row]
        *first, last = map(int, group.entry_ids.split(",", HITS_PER_SESSION)[:HITS_PER_SESSION])
        yield from (Match(entry_id, row) for entry_id in first)
        yield Match(last, row, max(group.size - len(first) - 1, 0), in_title=not group.size)


def _ranked(groups: Groups) -> list[int]:
    newest = max((group.updated_at for group in groups.values()), default=0)

    def rank(row: int) -> tuple[float, int]:
        updated_at, _, size, has_prompt, in_title = groups[row]
        factor = (_PROMPT_FACTOR if has_prompt else 1) * (_TITLE_FACTOR if in_title else 1)
        return factor * (1 + size) / (1 + (newest - updated_at) / _RECENT_MS), row

    return sorted(groups, key=rank, reverse=True)
