"""`sessionyard mcp`: Sessionyard's tools for an agent in a terminal, over stdio."""

from argparse import Namespace

from sessionyard.cli.commands import Commands
from sessionyard.cli.index import bring_up_to_date


def register(commands: Commands) -> None:
    commands.add("mcp", "serve tools to an agent over stdio; `connect` registers it", mcp)


def mcp(options: Namespace) -> None:
    import anyio

    from agents_app.delegation.stdio_server import serve

    anyio.run(serve, bring_up_to_date)
