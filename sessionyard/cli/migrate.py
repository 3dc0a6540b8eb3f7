"""`sessionyard migrate`: copy projects' legacy .autopilot/sessions into the home."""

import sys
from argparse import Namespace
from pathlib import Path

from sessions_app.core import paths
from sessions_app.core.errors import UserError
from sessions_app.core.text import printable
from sessionyard.cli.commands import Commands
from sessionyard.cli.index import bring_up_to_date


def register(commands: Commands) -> None:
    parser = commands.add("migrate", "copy legacy .autopilot sessions into the home", migrate)
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        metavar="FOLDER",
        help="projects (default: the current directory and every project that is known)",
    )


def migrate(options: Namespace) -> int:
    from sessions_app.readers.openagents import migration

    projects = [migration.project_of(folder) for folder in options.folders] or _known_projects()
    originals = [
        folder
        for project in dict.fromkeys(projects)
        for folder in migration.legacy_bundles(project)
    ]
    if not originals:
        places = ", ".join(map(str, options.folders)) or "this directory or any known project"
        print(printable(f"Nothing to migrate: there is no .autopilot/sessions bundle in {places}."))
        return 0
    paths.prepare()
    failures = 0
    for original in originals:
        try:
            print(printable(f"{migration.migrate(original).capitalize()}: {original}"))
        except (UserError, OSError) as error:
            failures += 1
            print(printable(f"Not copied: {original}: {error}"), file=sys.stderr)
    print(
        f"{len(originals) - failures} of {len(originals)} sessions are in {paths.bundles()}. "
        "The projects were not changed."
    )
    return 1 if failures else 0


def _known_projects() -> list[Path]:
    bring_up_to_date()
    from sessions_app.indexing.state import store_locations
    from sessions_app.readers.openagents.bundle import LEGACY_FOLDER

    legacy = [place.root.parent for place in store_locations() if place.root.name == LEGACY_FOLDER]
    return [Path.cwd(), *(project.resolve() for project in legacy)]
