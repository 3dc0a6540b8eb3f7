"""`sessionyard inspect`: a Ralph list with each session's own data."""

import sys
from argparse import Namespace
from pathlib import Path

from sessions_app.core import paths
from sessions_app.core.errors import UserError
from sessions_app.core.text import printable
from sessions_app.redaction.privacy import PRIVACY_LEVELS
from sessionyard.cli.commands import Commands
from sessionyard.cli.index import bring_up_to_date


def register(commands: Commands) -> None:
    parser = commands.add("inspect", "export the sessions of a Ralph project", inspect)
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("inspect.json"),
        metavar="FILE",
        help="where to write; - is standard output (default: inspect.json)",
    )
    parser.add_argument(
        "--list",
        type=Path,
        metavar="FILE",
        help="a Ralph list, or its project (default: the current directory's)",
    )
    parser.add_argument(
        "--privacy", choices=PRIVACY_LEVELS, default="full", help="default: full, with any secrets"
    )
    parser.add_argument(
        "--mask", action="append", default=[], metavar="WORD", help="mask this too; repeatable"
    )


def inspect(options: Namespace) -> None:
    from sessions_app.ralph.lists import list_at, list_for

    ralph_list = list_at(options.list.expanduser()) if options.list else list_for(Path.cwd())
    ralph_list.read()  # A damaged list is refused before the wait for the index.
    to_terminal = str(options.output) == "-"
    output = options.output.expanduser().absolute()
    if output.resolve() == ralph_list.path.resolve():
        raise UserError(f"{output} is the Ralph list itself; choose another --output.")
    # A cloned project could link inspect.json to any file of the user's.
    if output.is_symlink() or (output.exists() and not output.is_file()):
        raise UserError(f"{output} is not a plain file; choose another --output, or - to print.")

    bring_up_to_date()
    from sessions_app.ralph import inspection
    from sessions_app.ralph.matching import link_sessions

    links = link_sessions(ralph_list)
    result = inspection.inspect(links, options.privacy, options.mask)
    for warning in result.warnings:
        print(printable(f"Warning: {warning}"), file=sys.stderr)
    if to_terminal:
        sys.stdout.buffer.write(result.content)
        return
    paths.write_atomically(output, result.content)
    guesses = sum(link.guessed for link in links)
    print(
        f"Exported {len(links) - len(result.warnings)} of {len(links)} iterations"
        f"{f' ({guesses} matched by a guess)' if guesses else ''} to {printable(str(output))}"
    )
    if options.privacy == "full":
        print("Secrets are not masked. Before you share it, use --privacy redacted.")
