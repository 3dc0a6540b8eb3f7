"""For agents that run some of a repository's files whether or not it is trusted."""

import asyncio
from collections.abc import Sequence

from agents_app.permissions import config_files
from agents_app.permissions.findings import ConfigFile, find
from agents_app.permissions.rules import Launch
from agents_app.process.agent_process import AgentFailure


async def require_absent(files: Sequence[ConfigFile], launch: Launch, label: str) -> None:
    """Refuse to start the agent beside any of these files."""
    home = config_files.home(launch.environment)
    if found := await asyncio.to_thread(find, files, launch.location, home):
        raise AgentFailure(
            f"{launch.location.repository} is not trusted, and {label} cannot start without "
            f"running its plugins or hooks ({found[0].path}). Use another agent, or choose "
            "Change under Permissions to be asked again."
        )
