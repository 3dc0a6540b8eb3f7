"""`sessionyard doctor`: stores, agents, and what to do about each problem."""

from argparse import Namespace

from sessionyard.cli.commands import Commands, printable
from sessionyard.cli.index import bring_up_to_date


def register(commands: Commands) -> None:
    commands.add("doctor", "list stores and agents, and what to do about each problem", doctor)


def doctor(options: Namespace) -> None:
    bring_up_to_date()
    from sessions_app.sources.survey import survey

    for store in survey().stores:
        print(printable(f"{store.name}: {store.root}: {store.sessions:,} sessions"))
