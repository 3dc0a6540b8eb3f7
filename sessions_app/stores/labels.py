"""The labels of agents that have no reader, which only the config knows."""

from typing import Any

from sessions_app import config
from sessions_app.errors import Refusal
from sessions_app.stores.fields import text


class _Agents(config.Section):
    agents: dict[str, dict[str, Any]] = {}  # the side that drives them checks the other keys


def configured_label(agent: str) -> str:
    try:
        return text(config.load(_Agents).agents.get(agent, {}).get("label"))
    except Refusal:
        return ""  # a config that is being edited must not take the pages down
