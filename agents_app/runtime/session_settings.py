"""A session's settings: the requested ones, limited by those of its parent or its chat."""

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


def with_subagent_type_defaults(request: StartInput) -> StartInput:
    defaults = subagent_type(request.subagent_type).model_dump(exclude_none=True)
    unset = {name for name, value in request if value is None}
    return request.model_copy(update={name: defaults[name] for name in unset & defaults.keys()})


def require_mode(agent: Profile, mode: str | None) -> None:
    known = [each.id for each in agent.modes]
    if mode and known and mode not in known and not agent.has_own_modes:
        raise UserError(f"{agent.label} has no mode {mode!r}; the choices are {', '.join(known)}")


def from_request(request: StartInput, agent: Profile, base: Settings) -> Settings:
    require_mode(agent, request.mode)
    values = request.model_dump(include=set(Settings.__struct_fields__), exclude_none=True)
    return structs.replace(base, **values)


def for_child(
    request: StartInput, agent: Profile, parent: JournalState, *, by_agent: bool
) -> Settings:
    permissions = parent.settings.permissions if by_agent else "ask"
    base = Settings(permissions=permissions, max_depth=parent.settings.max_depth)
    return within_parent(_below(request, agent, base, parent.opened.depth), agent, parent)


def for_terminal_child(
    request: StartInput, agent: Profile, parent_depth: int, *, read_only: bool
) -> Settings:
    """What a terminal's agent may do is not known in full, so its child always asks."""
    settings = _below(request, agent, Settings(auto_switch=False), parent_depth)
    return _narrowed(settings, agent, AccessLevel.READ if read_only else AccessLevel.ASK)


def _below(request: StartInput, agent: Profile, base: Settings, parent_depth: int) -> Settings:
    if parent_depth >= base.max_depth:
        raise UserError(
            f"A subagent here would have depth {parent_depth + 1}, and max_depth is "
            f"{base.max_depth}. Do the work in this session."
        )
    base = structs.replace(base, allow_nested_tasks=bool(request.interactive))
    requested = from_request(request, agent, base)
    return structs.replace(requested, max_depth=min(requested.max_depth, base.max_depth))


def within_parent(settings: Settings, agent: Profile, parent: JournalState) -> Settings:
    """A child's settings, narrowed to what its parent may do now.

    That is the least of the parent's settings, those of its current turn, the mode that its agent
    is in, and what the user's own deny rules leave. The last does not apply to a child that is
    bound by the same rules, being the same agent in the same mode.
    """
    parent_agent = profiles(last_valid_config()).get(parent.opened.agent)
    if parent_agent is None:  # removed from the config
        return _narrowed(settings, agent, AccessLevel.ASK)
    turn = parent.turn_settings
    all_settings = (parent.settings, turn, structs.replace(turn, mode=parent.mode or turn.mode))
    ceiling = parent.ceiling
    if ceiling is None:
        ceiling = AccessLevel.ASK if turn.mode and not parent_agent.mode(turn) else AccessLevel.ALL
    same_mode = settings.mode == turn.mode or not parent_agent.has_own_modes
    if agent.name == parent_agent.name and same_mode:
        ceiling = AccessLevel.ALL
    if ceiling == AccessLevel.ALL and all(map(parent_agent.allows_everything, all_settings)):
        return settings
    limit = min(AccessLevel(ceiling), *map(parent_agent.access_level, all_settings))
    return _narrowed(settings, agent, limit)


def _narrowed(settings: Settings, agent: Profile, limit: AccessLevel) -> Settings:
    settings = structs.replace(settings, permissions="ask")
    mode = agent.mode(settings)
    if mode and mode.access_level <= limit:
        return settings
    read_only_mode = next(
        (mode.id for mode in agent.modes if mode.access_level is AccessLevel.READ), ""
    )
    return structs.replace(settings, mode=read_only_mode if limit is AccessLevel.READ else "")


def for_chat_turn(requested: Settings, agent: Profile, chat: Settings) -> Settings | None:
    """The settings for one request to an existing chat; None for the chat's own.

    A request can narrow the permissions of its own turn. It never widens them.
    """
    permissions = chat.permissions if requested.permissions == "allow" else "ask"
    own = structs.replace(chat, permissions=permissions)
    if requested.mode:
        with_mode = structs.replace(own, mode=requested.mode)
        # Nothing is known of the rules of a mode that the user defined, so it may replace none.
        comparable = not chat.mode or (agent.mode(own) and agent.mode(with_mode))
        if comparable and agent.access_level(with_mode) <= agent.access_level(own):
            own = with_mode
    elif requested.permissions == "ask" and agent.access_level(own) > AccessLevel.ASK:
        own = structs.replace(own, mode="")
    return None if own == chat else own


def variables(request: StartInput, inherited: dict[str, str]) -> dict[str, str]:
    merged = inherited | {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in request.variables.items()
    }
    if sum(len(name) + len(value) for name, value in merged.items()) > _MAX_VARIABLE_CHARACTERS:
        raise TooLarge(f"variables may hold at most {_MAX_VARIABLE_CHARACTERS:,} characters in all")
    return merged
