"""How many trees each group of Now holds. Plain SQL with no slow import, for status bars."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

from sessions_app.core import paths

# A tree counts once, in the group of its most urgent session: each rank is a field of Counts.
_TREES_BY_RANK = """
SELECT rank, count(*) FROM (
    SELECT min(rank) AS rank FROM (
        SELECT root_id, activity != 'needs_you' AS rank FROM session
        WHERE status = 'active' AND activity != 'idle' AND visible
        UNION ALL
        SELECT root_id, 2 FROM session WHERE to_review
    ) GROUP BY root_id
) GROUP BY rank
"""


class Counts(NamedTuple):
    needs_you: int
    running: int
    to_review: int


def read_counts() -> Counts:
    """The counts as last indexed. Raises sqlite3.Error if the index is missing or out of date."""
    with closing(sqlite3.connect(f"{paths.database().as_uri()}?mode=rw", uri=True)) as index:
        trees = dict(index.execute(_TREES_BY_RANK))
    return Counts(*(trees.get(rank, 0) for rank in range(len(Counts._fields))))
