"""`sessionyard search`."""

import sys
import time
from argparse import Namespace

from sessions_app.core.entries import Json
from sessions_app.core.text import printable
from sessionyard.cli.commands import Commands, positive_number, print_json
from sessionyard.cli.index import bring_up_to_date, update_vectors


def register(commands: Commands) -> None:
    parser = commands.add("search", "search all text of all sessions", search, with_json=True)
    parser.add_argument("query", metavar="QUERY", nargs="+")
    parser.add_argument("--limit", type=int, default=1000, metavar="N", help="default 1000 hits")
    parser.add_argument(
        "--timeout",
        type=positive_number,
        default=60,
        metavar="SECONDS",
        help="for a pattern; default 60",
    )


def search(options: Namespace) -> None:
    bring_up_to_date()
    update_vectors()
    hits = _find(" ".join(options.query), max(options.limit, 1), options.timeout)
    if options.json:
        print_json(hits)
        return
    for hit in hits:
        print(printable(f"{hit['session_id']}  {hit['title']}\n  {hit['kind']}: {hit['snippet']}"))
    if not hits:
        print("Nothing was found.", file=sys.stderr)


def _find(text: str, limit: int, seconds: int) -> list[Json]:
    """A pattern is searched for in slices, until the hits or the time are used up."""
    from tqdm import tqdm

    from sessions_app.search import find

    deadline, results = time.monotonic() + seconds, find(text, limit=limit)
    hits = [hit.as_json() for hit in results.hits]
    with tqdm(desc="Searching", unit="session", disable=None, delay=1, leave=False) as bar:
        while (
            (scan := results.scan)
            and scan.cursor
            and len(hits) < limit
            and time.monotonic() < deadline
        ):
            bar.total = scan.total
            bar.update(scan.done - bar.n)
            results = find(text, limit=limit - len(hits), cursor=scan.cursor)
            hits += (hit.as_json() for hit in results.hits)
    remarks = list(results.query.problems)
    if scan and scan.cursor:
        option = "--timeout" if len(hits) < limit else "--limit"
        remarks.append(f"Stopped after {scan.done:,} of {scan.total:,} sessions; raise {option}.")
    elif results.next_offset:
        remarks.append("There are more hits; raise --limit to see them.")
    for remark in remarks:
        print(printable(remark), file=sys.stderr)
    return hits
