"""OpenAgents: bundles and older session logs in its home, and a project's legacy bundles."""

from sessions_app.readers.openagents.reader import OpenAgentsReader

__all__ = ["OpenAgentsReader"]
