"""`sessionyard blame`."""

import re
from argparse import Namespace
from pathlib import Path

from sessions_app.core.text import one_line, printable
from sessionyard.cli.commands import Commands, print_json
from sessionyard.cli.index import bring_up_to_date


def register(commands: Commands) -> None:
    parser = commands.add("blame", "say which session wrote each line", blame, with_json=True)
    parser.add_argument("file", metavar="FILE[:LINE]")


def blame(options: Namespace) -> None:
    path, line = Path(options.file), None
    if not path.exists() and (numbered := re.fullmatch(r"(.+):(\d{1,9})", options.file)):
        path, line = Path(numbered[1]), int(numbered[2])
    bring_up_to_date()
    from sessions_app.search.blame import lines

    found = lines.blame(path, line)
    if options.json:
        print_json([each.as_json() for each in found])
        return
    for block in lines.in_blocks(found):
        first, origin = block[0], block[0].origin
        heading = [(first.commit.sha or "")[:8] or "not committed", "no session"]
        if origin:
            session = origin.session
            heading[1:] = [session.id + " (a guess)" * first.guessed, session.agent, session.title]
        print(printable("  ".join(heading)))
        if origin and line is not None:
            if origin.session.parent_id:
                print(f"  subagent of: {origin.session.root_id}")
            if origin.prompt:
                print(printable(f"  prompt: {one_line(origin.prompt.entry.text)}"))
            print(f"  edit: {origin.url}")
        for each in block:
            print(printable(f"{each.number:>6} | {each.text}"))
