"""A new session's settings: what was asked for, within what its parent may do."""

import json

from msgspec import structs

from agents_app.config import SubagentType, driving
from agents_app.inputs import StartInput
from agents_app.permissions.rules import Reach
from agents_app.profiles import Profile, profile
from sessions_app.errors import Refusal, TooLarge
from sessions_app.stores.journal.schema import Settings
from sessions_app.stores.journal.state import State

_MAX_VARIABLE_CHARACTERS = 50_000


def subagent_type(name: str | None) -> SubagentType:
    known = driving().subagent_types
    if not name:
        return SubagentType()
    if name not in known:
        choices = f"the choices are {', '.join(known)}" if known else "the config names none"
        raise Refusal(f"Unknown subagent_type {name!r}; {choices}")
    return known[name]


def with_type_defaults(wanted: StartInput) -> StartInput:
    defaults = subagent_type(wanted.subagent_type).model_dump(exclude_none=True)
    unset = {name for name, value in wanted if value is None}
    return wanted.model_copy(update={name: defaults[name] for name in unset & defaults.keys()})


def as_asked(wanted: StartInput, agent: Profile, base: Settings) -> Settings:
    known = [mode.id for mode in agent.modes]
    if wanted.mode and known and wanted.mode not in known and not agent.has_own_modes:
        raise Refusal(
            f"{agent.label} has no mode {wanted.mode!r}; the choices are {', '.join(known)}"
        )
    given = wanted.model_dump(include=set(Settings.__struct_fields__), exclude_none=True)
    return structs.replace(base, **given)


def for_child(wanted: StartInput, agent: Profile, parent: State, *, by_agent: bool) -> Settings:
    above = parent.settings
    if parent.opened.depth >= above.max_depth:
        raise Refusal(
            f"A subagent here would have depth {parent.opened.depth + 1}, and max_depth is "
            f"{above.max_depth}. Do the work in this session."
        )
    base = Settings(
        permissions=above.permissions if by_agent else "ask",
        max_depth=above.max_depth,
        allow_nested_tasks=bool(wanted.interactive),
    )
    asked = as_asked(wanted, agent, base)
    asked = structs.replace(asked, max_depth=min(asked.max_depth, above.max_depth))
    return _no_wider(asked, agent, parent)


def _no_wider(asked: Settings, agent: Profile, parent: State) -> Settings:
    limit = profile(parent.opened.agent).reach(parent.settings)
    if limit is Reach.ALL and parent.settings.permissions == "allow":
        return asked
    asked = structs.replace(asked, permissions="ask")
    mode = agent.mode(asked)
    if mode and mode.reach <= limit:
        return asked
    reading = next((mode.id for mode in agent.modes if mode.reach is Reach.READ), "")
    return structs.replace(asked, mode=reading if limit is Reach.READ else "")


def variables(wanted: StartInput, inherited: dict[str, str]) -> dict[str, str]:
    named = inherited | {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in wanted.variables.items()
    }
    if sum(len(name) + len(value) for name, value in named.items()) > _MAX_VARIABLE_CHARACTERS:
        raise TooLarge(f"variables may hold at most {_MAX_VARIABLE_CHARACTERS:,} characters in all")
    return named
