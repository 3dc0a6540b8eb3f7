"""A session's settings: what was asked for, within what its parent or its chat may do."""

import json

from msgspec import structs

from agents_app.config import SubagentType, last_valid_config, load_agents_config
from agents_app.inputs import StartInput
from agents_app.permissions.rules import AccessLevel
from agents_app.profiles.registry import Profile, profiles
from sessions_app.core.errors import TooLarge, UserError
from sessions_app.journal.schema import Settings
from sessions_app.journal.state import JournalState

_MAX_VARIABLE_CHARACTERS = 50_000


def subagent_type(name: str | None) -> SubagentType:
    known = load_agents_config().subagent_types
    if not name:
        return SubagentType()
    if name not in known:
        choices = f"the choices are {', '.join(known)}" if known else "the config names none"
        raise UserError(f"Unknown subagent_type {name!r}; {choices}")
    return known[name]


def with_type_defaults(wanted: StartInput) -> StartInput:
    defaults = subagent_type(wanted.subagent_type).model_dump(exclude_none=True)
    unset = {name for name, value in wanted if value is None}
    return wanted.model_copy(update={name: defaults[name] for name in unset & defaults.keys()})


def require_mode(agent: Profile, mode: str | None) -> None:
    known = [each.id for each in agent.modes]
    if mode and known and mode not in known and not agent.has_own_modes:
        raise UserError(f"{agent.label} has no mode {mode!r}; the choices are {', '.join(known)}")


def as_asked(wanted: StartInput, agent: Profile, base: Settings) -> Settings:
    require_mode(agent, wanted.mode)
    given = wanted.model_dump(include=set(Settings.__struct_fields__), exclude_none=True)
    return structs.replace(base, **given)


def for_child(
    wanted: StartInput, agent: Profile, parent: JournalState, *, by_agent: bool
) -> Settings:
    above = parent.settings
    if parent.opened.depth >= above.max_depth:
        raise UserError(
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
    return within_parent(asked, agent, parent)


def within_parent(settings: Settings, agent: Profile, parent: JournalState) -> Settings:
    """A child's settings, narrowed to what its parent may do now.

    That is the least of the parent's settings, those of its current turn, the mode that its agent
    is in, and what the user's own deny rules leave. The last does not apply to a child that is
    bound by the same rules, being the same agent in the same mode.
    """
    above = profiles(last_valid_config()).get(parent.opened.agent)
    if above is None:  # removed from the config
        return _narrowed(settings, agent, AccessLevel.ASK)
    turn = parent.turn_settings
    views = (parent.settings, turn, structs.replace(turn, mode=parent.mode or turn.mode))
    ceiling = parent.ceiling
    if ceiling is None:
        ceiling = AccessLevel.ASK if turn.mode and not above.mode(turn) else AccessLevel.ALL
    if agent.name == above.name and (settings.mode == turn.mode or not above.has_own_modes):
        ceiling = AccessLevel.ALL
    if ceiling == AccessLevel.ALL and all(map(above.allows_everything, views)):
        return settings
    return _narrowed(settings, agent, min(AccessLevel(ceiling), *map(above.reach, views)))


def _narrowed(settings: Settings, agent: Profile, limit: AccessLevel) -> Settings:
    settings = structs.replace(settings, permissions="ask")
    mode = agent.mode(settings)
    if mode and mode.reach <= limit:
        return settings
    reading = next((mode.id for mode in agent.modes if mode.reach is AccessLevel.READ), "")
    return structs.replace(settings, mode=reading if limit is AccessLevel.READ else "")


def for_chat_turn(asked: Settings, agent: Profile, chat: Settings) -> Settings | None:
    """The settings for one request to an existing chat; None for the chat's own.

    A request can narrow the permissions of its own turn. It never widens them.
    """
    permissions = chat.permissions if asked.permissions == "allow" else "ask"
    own = structs.replace(chat, permissions=permissions)
    if asked.mode:
        with_mode = structs.replace(own, mode=asked.mode)
        # Nothing is known of the rules of a mode that the user defined, so it may replace none.
        comparable = not chat.mode or (agent.mode(own) and agent.mode(with_mode))
        if comparable and agent.reach(with_mode) <= agent.reach(own):
            own = with_mode
    elif asked.permissions == "ask" and agent.reach(own) > AccessLevel.ASK:
        own = structs.replace(own, mode="")
    return None if own == chat else own


def variables(wanted: StartInput, inherited: dict[str, str]) -> dict[str, str]:
    named = inherited | {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in wanted.variables.items()
    }
    if sum(len(name) + len(value) for name, value in named.items()) > _MAX_VARIABLE_CHARACTERS:
        raise TooLarge(f"variables may hold at most {_MAX_VARIABLE_CHARACTERS:,} characters in all")
    return named
