"""The labels of agents that have no reader, which only the config knows."""

from typing import Any

from sessions_app.core import config
from sessions_app.core.errors import UserError
from sessions_app.readers.fields import text


class _Agents(config.ConfigSection):
    agents: dict[str, dict[str, Any]] = {}  # agents_app validates the other keys


def configured_label(agent: str) -> str:
    try:
        return text(config.load(_Agents).agents.get(agent, {}).get("label"))
    except UserError:
        return ""  # a config that is being edited must not take the pages down
