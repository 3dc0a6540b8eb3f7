"""Starts sessions: a task or its attempts, the project's chat, a child, a fork or a successor."""

import asyncio
import secrets
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec import structs

from agents_app.actions import index_client, messages, recap
from agents_app.actions.availability import available_actions
from agents_app.actions.situation import situation_of
from agents_app.config import load_agents_config
from agents_app.inputs import AttemptsInput, MessageInput, StartInput
from agents_app.profiles.registry import Profile, profile
from agents_app.runtime import journal_writer, session_settings
from agents_app.runtime.journal_writer import JournalWriter
from agents_app.runtime.runner import Runner
from agents_app.runtime.supervisor import supervisor
from agents_app.worktrees.planning import Workspace, plan
from sessions_app.core.errors import Conflict, UserError
from sessions_app.core.status import Status
from sessions_app.journal.schema import Opened, Permissions, Phase, Queued, QueuedMessage, Settings
from sessions_app.models import Session

_TITLE_LENGTH = 200
_SUBAGENT_NOTE = "You are a subagent. This is the session that started you.\n\n"
_chat_lock = asyncio.Lock()


async def start_root(request: StartInput) -> Runner:
    request = session_settings.with_subagent_type_defaults(request)
    agent = installed_profile(request.agent)
    if request.cwd is None:
        raise UserError("cwd is required")
    if request.kind != "task":
        return await _send_to_chat(request, agent, request.cwd)
    settings = session_settings.from_request(request, agent, Settings())
    session_id = _new_id()
    workspace = await _plan(request, request.cwd, session_id, request.worktree is not False)
    return _create_and_run(
        _journal_header(session_id, request, agent, workspace, settings), request
    )


async def start_attempts(request: AttemptsInput) -> list[Runner]:
    """One task for each agent, from the same commit. All are checked before any is started."""
    if request.agent or request.parent_id or request.kind != "task" or request.worktree is False:
        raise UserError(
            "Each attempt is a task with a worktree of its own, so `agent`, `parent_id`, "
            "another `kind` and turning `worktree` off do not apply"
        )
    if request.cwd is None:
        raise UserError("cwd is required")
    if request.model and len(set(request.agents)) > 1:
        raise UserError("A model belongs to one agent, so different agents cannot share `model`")
    task = session_settings.with_subagent_type_defaults(request)
    agents, group = [installed_profile(name) for name in request.agents], _new_id()
    headers: list[Opened] = []
    for agent in agents:
        session_id = _new_id()
        workspace = await _plan(task, request.cwd, session_id, worktree=True)
        if not workspace.worktree:
            raise Conflict(
                f"Each attempt needs a worktree, so {request.cwd} must be in a git repository "
                "that has a commit."
            )
        settings = session_settings.from_request(task, agent, Settings())
        headers.append(_journal_header(session_id, task, agent, workspace, settings))
        headers[-1].attempt_group = group
    return [_create_and_run(opened, task) for opened in headers]


def start_successor(
    earlier: Session,
    agent: Profile,
    workspace: Workspace,
    permissions: Permissions,
    message: QueuedMessage,
) -> Runner:
    opened = Opened(
        id=_new_id(),
        agent=agent.name,
        reader=agent.reader,
        kind="task",
        title=earlier.title[:_TITLE_LENGTH],
        named=True,
        workspace=msgspec.to_builtins(workspace),
        settings=Settings(permissions=permissions),
        continued_from=earlier.id,
        attempt_group=earlier.attempt_group if workspace.worktree else None,
    )
    return _run(opened, message)


async def start_child(parent: Runner, request: StartInput, *, by_agent: bool) -> Runner:
    request = session_settings.with_subagent_type_defaults(request)
    agent = installed_profile(request.agent or parent.state.opened.agent)
    settings = session_settings.for_child(request, agent, parent.state, by_agent=by_agent)
    session_id = _new_id()
    workspace = msgspec.convert(parent.state.opened.workspace, Workspace)
    if request.worktree:
        workspace = await _plan(request, workspace.cwd, session_id, worktree=True)
    opened = _journal_header(session_id, request, agent, workspace, settings)
    opened.parent_id, opened.depth = parent.id, parent.state.opened.depth + 1
    opened.by_agent = by_agent
    inherited = ""
    if settings.inherit_context:
        opened.variables = session_settings.variables(request, parent.state.opened.variables)
        inherited = await _context_of(parent)
    async with parent.lock:
        _prepare_parent(parent, by_agent)
        return _create_and_run(opened, request, inherited, parent)


class TerminalOrigin(NamedTuple):
    """An agent that delegates, and that Sessionyard does not drive."""

    parent: Session | None  # None if its session is not known
    agent: str
    cwd: str
    is_planning: bool = False  # its mode lets it only read


async def start_for_terminal(origin: TerminalOrigin, request: StartInput) -> Runner:
    request = session_settings.with_subagent_type_defaults(request)
    agent, parent = installed_profile(request.agent or origin.agent), origin.parent
    settings = session_settings.for_terminal_child(
        request, agent, parent.depth if parent else 0, read_only=origin.is_planning
    )
    session_id = _new_id()
    workspace = await _plan(request, origin.cwd, session_id, worktree=bool(request.worktree))
    opened = _journal_header(session_id, request, agent, workspace, settings)
    opened.by_agent, inherited = True, ""
    if parent:
        opened.parent_id, opened.depth = parent.id, parent.depth + 1
        if settings.inherit_context:
            current = await index_client.refreshed(parent)
            inherited = _SUBAGENT_NOTE + await index_client.read(
                lambda: recap.conversation(current)
            )
    siblings = [
        each.state.opened
        for each in supervisor.open
        if each.state.opened.by_agent and each.state.opened.parent_id == opened.parent_id
    ]
    _require_room_for_child(len(siblings))
    return _create_and_run(opened, request, inherited)


async def start_fork(session: Session, request: MessageInput) -> Runner:
    agent = installed_profile(session.agent)
    origin = await supervisor.load(session.id)
    opened = Opened(
        id=_new_id(),
        agent=agent.name,
        reader=agent.reader,
        kind="session",
        title=f"Fork of {session.title}"[:_TITLE_LENGTH],
        workspace=origin.state.opened.workspace if origin else _workspace_in_place(session),
        fork_of=session.native_id,
    )
    message = messages.from_input(request)
    runner = supervisor.add(
        JournalWriter.create(opened, *([Queued(message=message)] if message else []))
    )
    runner.run(with_agent=True)
    return runner


def take_over(session: Session) -> Runner:
    """Begin the journal of a session that was started elsewhere. It keeps its id."""
    agent = installed_profile(session.agent)
    opened = Opened(
        id=session.id,
        agent=agent.name,
        reader=agent.reader,
        kind=session.kind,
        title="",
        workspace=_workspace_in_place(session),
        native_id=session.native_id,
        started_at=session.started_at,
        cut=session.status != Status.COMPLETED,
    )
    return supervisor.add(JournalWriter.create(opened))


async def _send_to_chat(request: StartInput, agent: Profile, cwd: str) -> Runner:
    """Send the prompt to the project's chat with this agent, creating the chat if necessary."""
    session_id = _new_id()
    workspace = await _plan(request, cwd, session_id, worktree=False)
    if workspace.cwd != workspace.project_path:
        workspace = await _plan(request, workspace.project_path, session_id, worktree=False)
    settings = session_settings.from_request(request, agent, Settings())
    async with _chat_lock:
        chat = await _usable_chat(agent.name, workspace.project_path)
        if chat is None:
            opened = _journal_header(session_id, request, agent, workspace, settings)
            opened.kind = "chat"
            return _create_and_run(opened, request)
    own = chat.state.settings
    chat.change_settings(structs.replace(settings, permissions=own.permissions, mode=own.mode))
    message = messages.compose(request.prompt, request.images)
    message.settings = session_settings.for_chat_turn(settings, agent, chat.state.settings)
    await messages.send(chat, message)
    return chat


async def _usable_chat(agent: str, project_path: str) -> Runner | None:
    chat_id = await asyncio.to_thread(_find_chat, agent, project_path)
    chat = await supervisor.load(chat_id) if chat_id else None
    if chat is None:
        return None
    session = await index_client.driven_session(chat.state)
    situation = situation_of(session)
    if situation.why_read_only:  # the agent has deleted it
        return None
    available_actions(situation).message.require()
    return chat


def _find_chat(agent: str, project_path: str) -> str | None:
    """The id of the newest chat. Reads the journals, since the index may be incomplete."""
    chats = [
        opened
        for opened in journal_writer.read_headers()
        if (opened.kind, opened.agent) == ("chat", agent)
        and opened.workspace.get("project_path") == project_path
    ]
    return max(chats, key=lambda opened: opened.time).id if chats else None


async def _context_of(parent: Runner) -> str:
    session = await index_client.driven_session(parent.state, store=True)
    state = parent.state
    tail, position = list(state.tail), state.tail_position
    summary = await index_client.read(lambda: recap.conversation(session, tail, position))
    summary = summary or "".join(f"Its task:\n{recap.task(each.text)}" for each in state.queue[:1])
    return _SUBAGENT_NOTE + summary


def _require_room_for_child(open_children: int) -> None:
    limit = load_agents_config().limits.open_children
    if open_children >= limit:
        raise Conflict(
            f"This session has {limit} subagents open, which is the limit "
            "(limits.open_children). Wait for one to end."
        )


def _prepare_parent(parent: Runner, by_agent: bool) -> None:
    """Check that the parent can take another child, and reopen it if it has completed."""
    parent.require_not_ending()
    _require_room_for_child(len(parent.open_children()))
    if parent.state.phase is Phase.COMPLETED and not by_agent and not parent.state.queue:
        parent.reopen(with_agent=False)  # to receive the result
    elif parent.state.ended:
        raise Conflict(f"The parent session is {parent.state.phase.status}. Resume it first.")


def _create_and_run(
    opened: Opened, request: StartInput, inherited: str = "", parent: Runner | None = None
) -> Runner:
    instructions = session_settings.subagent_type(request.subagent_type).instructions.strip()
    message = messages.compose(_paragraphs([instructions, request.prompt]), request.images)
    message.context = _paragraphs([inherited, recap.variables(opened.variables)])
    return _run(opened, message, parent)


def _run(opened: Opened, message: QueuedMessage, parent: Runner | None = None) -> Runner:
    if supervisor.stopping:
        raise Conflict("Sessionyard is stopping")
    runner = supervisor.add(JournalWriter.create(opened, Queued(message=message)), parent)
    runner.run()
    return runner


def _journal_header(
    session_id: str, request: StartInput, agent: Profile, workspace: Workspace, settings: Settings
) -> Opened:
    return Opened(
        id=session_id,
        agent=agent.name,
        reader=agent.reader,
        kind="task",
        title=_title(request),
        named=bool(request.description.strip()),
        workspace=msgspec.to_builtins(workspace),
        settings=settings,
        subagent_type=request.subagent_type or "",
        variables=session_settings.variables(request, {}),
    )


async def _plan(request: StartInput, cwd: str, session_id: str, worktree: bool) -> Workspace:
    return await asyncio.to_thread(
        plan, cwd, session_id, _title(request), worktree=worktree, base=request.base
    )


def _workspace_in_place(session: Session) -> dict[str, str]:
    return {"cwd": session.cwd, "project_path": session.project_path}


def installed_profile(name: str | None) -> Profile:
    agent = profile(name)
    if problem := agent.missing():
        raise Conflict(problem)
    return agent


def _title(request: StartInput) -> str:
    return (request.description.strip() or request.prompt.strip())[:_TITLE_LENGTH]


def _paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _new_id() -> str:
    return secrets.token_hex(10)
