"""How sessions begin: a task, the project's chat, a child, a fork, or one taken over."""

import asyncio
import secrets
from collections.abc import Iterable

import msgspec
from msgspec import structs

from agents_app.actions import index_client, messages, recap
from agents_app.actions.availability import available_actions
from agents_app.actions.situation import situation_of
from agents_app.config import load_agents_config
from agents_app.inputs import MessageInput, StartInput
from agents_app.profiles.registry import Profile, profile
from agents_app.runtime import journal_writer, session_settings
from agents_app.runtime.journal_writer import JournalWriter
from agents_app.runtime.runner import Runner
from agents_app.runtime.supervisor import supervisor
from agents_app.worktrees.planning import Workspace, plan
from sessions_app.core.errors import Conflict, UserError
from sessions_app.core.status import Status
from sessions_app.journal.schema import Opened, Phase, Queued, Settings
from sessions_app.models import Session

_TITLE_LENGTH = 200
_finding_chat = asyncio.Lock()


async def start_root(wanted: StartInput) -> Runner:
    wanted = session_settings.with_type_defaults(wanted)
    agent = _installed(wanted.agent)
    if wanted.cwd is None:
        raise UserError("cwd is required")
    if wanted.kind != "task":
        return await _go_to_chat(wanted, agent, wanted.cwd)
    chosen = session_settings.as_asked(wanted, agent, Settings())
    session_id = _new_id()
    workspace = await _plan(wanted, wanted.cwd, session_id, wanted.worktree is not False)
    return _open(_opening(session_id, wanted, agent, workspace, chosen), wanted)


async def start_child(parent: Runner, wanted: StartInput, *, by_agent: bool) -> Runner:
    wanted = session_settings.with_type_defaults(wanted)
    agent = _installed(wanted.agent or parent.state.opened.agent)
    chosen = session_settings.for_child(wanted, agent, parent.state, by_agent=by_agent)
    session_id = _new_id()
    workspace = msgspec.convert(parent.state.opened.workspace, Workspace)
    if wanted.worktree:
        workspace = await _plan(wanted, workspace.cwd, session_id, worktree=True)
    opened = _opening(session_id, wanted, agent, workspace, chosen)
    opened.parent_id, opened.depth = parent.id, parent.state.opened.depth + 1
    opened.by_agent = by_agent
    inherited = ""
    if chosen.inherit_context:
        opened.variables = session_settings.variables(wanted, parent.state.opened.variables)
        inherited = await _context_of(parent)
    async with parent.lock:
        _make_room(parent, by_agent)
        return _open(opened, wanted, inherited, parent)


async def start_fork(session: Session, given: MessageInput) -> Runner:
    agent = _installed(session.agent)
    origin = await supervisor.load(session.id)
    opened = Opened(
        id=_new_id(),
        agent=agent.name,
        reader=agent.reader,
        kind="session",
        title=f"Fork of {session.title}"[:_TITLE_LENGTH],
        workspace=origin.state.opened.workspace if origin else _in_place(session),
        fork_of=session.native_id,
    )
    message = messages.message_of(given)
    runner = supervisor.add(
        JournalWriter.create(opened, *([Queued(message=message)] if message else []))
    )
    runner.run(with_agent=True)
    return runner


def take_over(session: Session) -> Runner:
    """Begin the journal of a session that was started elsewhere. It keeps its id."""
    agent = _installed(session.agent)
    opened = Opened(
        id=session.id,
        agent=agent.name,
        reader=agent.reader,
        kind=session.kind,
        title="",
        workspace=_in_place(session),
        native_id=session.native_id,
        started_at=session.started_at,
        cut=session.status != Status.COMPLETED,
    )
    return supervisor.add(JournalWriter.create(opened))


async def _go_to_chat(wanted: StartInput, agent: Profile, cwd: str) -> Runner:
    session_id = _new_id()
    workspace = await _plan(wanted, cwd, session_id, worktree=False)
    if workspace.cwd != workspace.project_path:
        workspace = await _plan(wanted, workspace.project_path, session_id, worktree=False)
    chosen = session_settings.as_asked(wanted, agent, Settings())
    async with _finding_chat:
        chat = await _usable_chat(agent.name, workspace.project_path)
        if chat is None:
            opened = _opening(session_id, wanted, agent, workspace, chosen)
            opened.kind = "chat"
            return _open(opened, wanted)
    own = chat.state.settings
    chat.change_settings(structs.replace(chosen, permissions=own.permissions, mode=own.mode))
    message = messages.compose(wanted.prompt, wanted.images)
    message.settings = session_settings.for_chat_turn(chosen, agent, chat.state.settings)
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
    """From the journals, since the index may still be filling."""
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
    said = await index_client.read(lambda: recap.conversation(session, tail, position))
    said = said or "".join(f"Its task:\n{recap.task(each.text)}" for each in state.queue[:1])
    return f"You are a subagent. This is the session that started you.\n\n{said}"


def _make_room(parent: Runner, by_agent: bool) -> None:
    parent.require_no_ending()
    limit = load_agents_config().limits.open_children
    if len(parent.open_children()) >= limit:
        raise Conflict(
            f"This session has {limit} subagents open, which is the limit "
            "(limits.open_children). Wait for one to end."
        )
    if parent.state.phase is Phase.COMPLETED and not by_agent and not parent.state.queue:
        parent.reopen(with_agent=False)  # to receive the result
    elif parent.state.ended:
        raise Conflict(f"The parent session is {parent.state.phase.status}. Resume it first.")


def _open(
    opened: Opened, wanted: StartInput, inherited: str = "", parent: Runner | None = None
) -> Runner:
    if supervisor.stopping:
        raise Conflict("Sessionyard is stopping")
    instructions = session_settings.subagent_type(wanted.subagent_type).instructions.strip()
    message = messages.compose(_paragraphs([instructions, wanted.prompt]), wanted.images)
    message.context = _paragraphs([inherited, recap.variables(opened.variables)])
    runner = supervisor.add(JournalWriter.create(opened, Queued(message=message)), parent)
    runner.run()
    return runner


def _opening(
    session_id: str, wanted: StartInput, agent: Profile, workspace: Workspace, chosen: Settings
) -> Opened:
    return Opened(
        id=session_id,
        agent=agent.name,
        reader=agent.reader,
        kind="task",
        title=_title(wanted),
        named=bool(wanted.description.strip()),
        workspace=msgspec.to_builtins(workspace),
        settings=chosen,
        subagent_type=wanted.subagent_type or "",
        variables=session_settings.variables(wanted, {}),
    )


async def _plan(wanted: StartInput, cwd: str, session_id: str, worktree: bool) -> Workspace:
    return await asyncio.to_thread(
        plan, cwd, session_id, _title(wanted), worktree=worktree, base=wanted.base
    )


def _in_place(session: Session) -> dict[str, str]:
    return {"cwd": session.cwd, "project_path": session.project_path}


def _installed(name: str | None) -> Profile:
    agent = profile(name)
    if problem := agent.missing():
        raise Conflict(problem)
    return agent


def _title(wanted: StartInput) -> str:
    return (wanted.description.strip() or wanted.prompt.strip())[:_TITLE_LENGTH]


def _paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _new_id() -> str:
    return secrets.token_hex(10)
