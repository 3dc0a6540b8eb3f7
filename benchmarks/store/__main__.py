"""Write a generated Claude Code store into OUT_HOME/.claude."""

import argparse
import json
from datetime import date
from pathlib import Path

from benchmarks.store import END_DAY, SPAN_DAYS, make_store


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.store", description=__doc__)
    parser.add_argument("home", metavar="OUT_HOME", type=Path)
    parser.add_argument("--sessions", metavar="N", type=int, required=True)
    parser.add_argument("--seed", metavar="S", type=int, default=1)
    parser.add_argument(
        "--giant", metavar="MB", type=int, default=0, help="add one more session of this size"
    )
    parser.add_argument(
        "--end",
        metavar="YYYY-MM-DD",
        type=date.fromisoformat,
        default=END_DAY,
        help=f"sessions lie in the {SPAN_DAYS} days before this (default: %(default)s)",
    )
    args = parser.parse_args()
    if args.sessions < 1 or args.giant < 0:
        parser.error("--sessions must be at least 1 and --giant must not be negative")
    for name in (".claude", "manifest.json"):
        if (args.home / name).exists():
            parser.error(f"{args.home / name} exists already; choose a fresh OUT_HOME")
    manifest = make_store(args.home, args.sessions, args.seed, args.giant, args.end)
    print(json.dumps(manifest["totals"], indent=1))


if __name__ == "__main__":
    main()
