"""The server's end of the tool socket: find out who calls, and run the tool for them."""

import asyncio
import logging
from contextlib import suppress

import msgspec
import psutil

from agents_app.actions import index_client
from agents_app.actions.start import TerminalOrigin
from agents_app.background import spawn
from agents_app.delegation import tool_socket, tools
from agents_app.delegation.definitions import DELEGATE, RECALL_TOOLS, WAIT
from agents_app.delegation.recall_tools import recall_tools
from agents_app.delegation.tool_socket import MAX_LINE_BYTES, ToolReply, ToolRequest
from agents_app.process.agent_process import driven_processes
from agents_app.runtime.supervisor import supervisor
from agents_app.terminals.registry import terminals
from sessions_app.core import unix_sockets
from sessions_app.core.errors import Conflict, UserError
from sessions_app.core.running_agents import RunningAgent, nearest_agent
from sessions_app.models import Session
from sessions_app.readers.base import session_id

logger = logging.getLogger(__name__)
_INDEXING_ATTEMPTS = 10  # the caller's first prompt may not be indexed yet


async def start() -> asyncio.Server | None:
    try:
        listener = unix_sockets.bind(tool_socket.path())
    except OSError as error:
        logger.warning("`sessionyard mcp` cannot reach this server: %s", error)
        return None
    return await asyncio.start_unix_server(_serve, sock=listener, limit=MAX_LINE_BYTES)


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(unix_sockets.peer_pid(writer.get_extra_info("socket")))
            request = msgspec.json.decode(await reader.readline(), type=ToolRequest)
            work, hang_up = spawn(_reply(process, request)), spawn(reader.read(1))
            await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
            hang_up.cancel()
            if not work.cancel():
                writer.write(msgspec.json.encode(work.result()) + b"\n")
    finally:
        writer.close()


async def _reply(process: psutil.Process, request: ToolRequest) -> ToolReply:
    try:
        offered = await _driven_tools(process)
        if not request.name:
            return ToolReply(
                offered=[DELEGATE, WAIT, *RECALL_TOOLS] if offered is None else list(offered)
            )
        if offered is None:
            offered = tools.TerminalCaller(await _origin(process, request.thread_id)).tools()
        return ToolReply(await tools.call(offered, request.name, request.arguments))
    except UserError as error:
        return ToolReply(str(error), is_error=True)


async def _driven_tools(process: psutil.Process) -> tools.Tools | None:
    """None unless the process belongs to a driven session, whose limits must hold here too."""
    if process not in await asyncio.to_thread(driven_processes):
        return None
    ancestors, above = {each.pid for each in process.parents()}, nearest_agent(process)
    runner = next((each for each in supervisor.open if each.state.pid in ancestors), None)
    is_shell_child = bool(above and above[0].runs_one_turn)
    if runner is None:
        return {}
    if is_shell_child:
        return recall_tools.for_caller(runner.state.opened.workspace["cwd"])
    return tools.DrivenCaller(runner).tools()


async def _origin(process: psutil.Process, thread_id: str) -> TerminalOrigin:
    above = nearest_agent(process)
    if above is None:
        return TerminalOrigin(None, "", process.cwd())
    agent, pids = above
    for _ in range(_INDEXING_ATTEMPTS):
        await index_client.check_processes()
        if session := await index_client.read(lambda: _calling_session(agent, pids, thread_id)):
            if session.held_in != "local":
                raise Conflict("The calling session is not in the agent's own store.")
            terminal = terminals.get(session.store_id)
            is_planning = bool(terminal and terminal.permission_mode == "plan")
            return TerminalOrigin(session, session.agent, session.cwd, is_planning)
        await asyncio.sleep(0.2)
    return TerminalOrigin(None, agent.program.agent, process.cwd())


def _calling_session(agent: RunningAgent, pids: list[int], thread_id: str) -> Session | None:
    """The named thread, else the one session that the agent's process has open or works on."""
    if thread_id:
        store_id = session_id(agent.program.agent, thread_id)
        return Session.objects.listed().filter(store_id=store_id).first()
    running = Session.objects.listed().filter(process__isnull=False).exclude(kind="subagent")
    found = [
        each
        for each in running
        if each.process and each.process["pid"] in pids
        if each.process["exclusive"] or not each.process["guessed"]
    ]
    found = [each for each in found if each.is_mid_turn] or found
    return found[0] if len(found) == 1 else None
