"""`sessionyard search`."""

import sys
from argparse import Namespace

from sessions_app.core.text import printable
from sessionyard.cli.commands import Commands, print_json
from sessionyard.cli.index import bring_up_to_date


def register(commands: Commands) -> None:
    parser = commands.add("search", "search all text of all sessions", search, with_json=True)
    parser.add_argument("query", metavar="QUERY", nargs="+")
    parser.add_argument("--limit", type=int, default=1000, metavar="N", help="default 1000 hits")


def search(options: Namespace) -> None:
    bring_up_to_date()
    from sessions_app.search import find

    results = find(" ".join(options.query), limit=max(options.limit, 1))
    for problem in results.query.problems:
        print(printable(problem), file=sys.stderr)
    if results.next_offset:
        print("There are more hits; raise --limit to see them.", file=sys.stderr)
    hits = [hit.as_json() for hit in results.hits]
    if options.json:
        print_json(hits)
        return
    for hit in hits:
        print(printable(f"{hit['session_id']}  {hit['title']}\n  {hit['kind']}: {hit['snippet']}"))
    if not hits:
        print("Nothing was found.", file=sys.stderr)
