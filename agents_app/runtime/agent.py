"""One running agent: its process, and the ACP session that is open in it."""

import asyncio
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Protocol

import msgspec

from agents_app.acp import choices, requests
from agents_app.acp.opencode_server import OpenCodeServer
from agents_app.background import spawn, stop
from agents_app.config import load_agents_config
from agents_app.permissions.findings import Location
from agents_app.permissions.rules import Launch, Overrides
from agents_app.process.agent_process import AgentFailure, AgentProcess
from agents_app.profiles import capabilities
from agents_app.profiles.registry import Profile
from agents_app.runtime import trust
from agents_app.runtime.approvals import Approvals
from agents_app.runtime.modes import ModeTracker
from agents_app.runtime.recorder import Recorder
from agents_app.runtime.requests import Decision
from agents_app.runtime.updates import Updates
from agents_app.worktrees.create import prepare
from agents_app.worktrees.planning import Workspace
from sessions_app.core import paths
from sessions_app.core.entries import Image, Json
from sessions_app.core.records import SHAPE_ERRORS
from sessions_app.journal.delegation import PREAPPROVED_TOOLS
from sessions_app.journal.schema import UserRequest
from sessions_app.journal.state import JournalState

if TYPE_CHECKING:
    from agents_app.acp.connection import AgentConnection

_CANCEL_SECONDS = 3
_REPLAY_PAUSE_SECONDS = 0.2


class ToolServer(Protocol):
    """Serves Sessionyard's MCP tools to agent processes, each with a credential of its own."""

    def issue_credential(self, session_id: str) -> str: ...

    def revoke_credential(self, credential: str) -> None: ...

    def server_entry(self, credential: str, *, over_http: bool) -> Json: ...

    async def open(self) -> object: ...


def _load_connection() -> type["AgentConnection"]:
    """The ACP SDK takes a second to import, which a server that only reads never needs."""
    from agents_app.acp.connection import AgentConnection

    return AgentConnection


class Agent:
    """Always call `end` on an instance, even if launching it failed."""

    _connection: "AgentConnection"
    _location: Location

    def __init__(
        self,
        profile: Profile,
        state: JournalState,
        recorder: Recorder,
        approvals: Approvals,
        tools: ToolServer,
    ) -> None:
        self.settings = state.turn_settings
        self.session_id = ""
        self.lost: asyncio.Task[str] | None = None  # resolves to the cause when it disconnects
        self._profile = profile
        self._approvals = approvals
        self._workspace = msgspec.convert(state.opened.workspace, Workspace)
        self._start_seconds = load_agents_config().limits.start_seconds
        self._capabilities: Json = {}
        self._turn: asyncio.Task[Json] | None = None
        self._end_task: asyncio.Task[str] | None = None
        self._state = state
        self._recorder = recorder
        self._server = (
            OpenCodeServer(self._workspace.cwd, self._start_seconds)
            if profile.has_http_server
            else None
        )
        self._mode = ModeTracker(profile, self.settings, is_child=bool(state.opened.parent_id))
        self._mode_choice = choices.Choice()
        self._trusted = False
        self._overrides = Overrides()
        self._cleanup = ExitStack()
        self.process = AgentProcess(
            {**profile.env, **(self._server.environment if self._server else {})}
        )
        self._tools = tools
        self._credential = tools.issue_credential(state.opened.id)
        self._updates = Updates(recorder, profile.error_prefix, profile.status_prefix)

    @property
    def accepts_images(self) -> bool:
        return bool((self._capabilities.get("promptCapabilities") or {}).get("image"))

    async def prepare_workspace(self) -> None:
        """Create the worktree and decide whether it is trusted, which may wait for the user."""
        environment = self.process.environment
        await prepare(self._workspace, load_agents_config().projects, environment)
        self._location = await asyncio.to_thread(Location.of, Path(self._workspace.cwd))
        rules = self._profile.rules
        self._trusted = await trust.decide(rules, self._location, environment, self._approvals)
        if not self._trusted:
            self._recorder.notice(
                f"{self._location.repository} is not trusted, so {self._profile.label} runs "
                "without the repository's own settings."
            )

    async def launch(self) -> None:
        profile = self._profile
        launch = self._build_launch()
        overrides = await profile.rules.overrides(launch)
        self.process.environment.update(overrides.environment)
        self._overrides = overrides
        await self.process.launch(launch.command, self._workspace.cwd)
        connection_class = await asyncio.to_thread(_load_connection)
        handlers = {
            "session/update": self._on_update,
            "session/request_permission": self._on_permission,
            "elicitation/create": self._on_form,
        }
        self._connection = connection_class(self.process, profile.label, profile.login, handlers)
        self.lost = self._connection.lost
        # An agent that finds the tools slow to answer starts its first turn without them.
        tools_ready = spawn(self._tools.open())
        self._capabilities = await self._connection.initialize(self._start_seconds)
        self._mode.restrictions = await profile.rules.restrictions(launch, self.process.pid)
        await tools_ready

    def _build_launch(self) -> Launch:
        program = self._profile.program()
        if program is None:
            raise AgentFailure(self._profile.missing())
        # Not in /tmp, which sandboxed commands may write to and which may forbid running programs.
        scratch = TemporaryDirectory(prefix="launch-", dir=paths.cache())
        return Launch(
            command=[program, *self._profile.command[1:]],
            environment=dict(self.process.environment),
            location=self._location,
            access_level=self._profile.access_level(self.settings),
            trusted=self._trusted,
            scratch=Path(self._cleanup.enter_context(scratch)),
            server=self._server,
        )

    async def open_new(self) -> None:
        await self._open("session/new", {})

    async def open_existing(self, native_id: str) -> None:
        if self._supports("resume"):
            await self._open("session/resume", {"sessionId": native_id})
        elif self._capabilities.get("loadSession"):
            await self._open("session/load", {"sessionId": native_id})
            await self._wait_for_replay()
        else:
            raise AgentFailure(f"{self._profile.label} cannot load an earlier session")

    async def open_fork(self, native_id: str) -> None:
        if not self._supports("fork"):
            raise AgentFailure(f"{self._profile.label} cannot fork a session")
        forked = await self._call("session/fork", self._session_params({"sessionId": native_id}))
        # Some agents only write the copy, and leave it to be opened like any other.
        await self.open_existing(str(forked.get("sessionId")))

    async def prompt(self, text: str, images: list[Image]) -> Json:
        """Run a turn. If the caller is cancelled, the turn continues until `stop_turn`."""
        blocks = [{"type": "text", "text": text}] if text else []
        blocks += [{"type": "image", "mimeType": i.media_type, "data": i.data} for i in images]
        for name, value in self._overrides.turn_options.items():
            option = {"sessionId": self.session_id, "configId": name, "value": value}
            await self._call("session/set_config_option", option)
        self._updates.session_id = self.session_id
        self._approvals.accepting = True
        self._turn = spawn(self._run_turn({"sessionId": self.session_id, "prompt": blocks}))
        return await asyncio.shield(self._turn)

    async def stop_turn(self) -> bool:
        """Ask the agent to cancel its turn. Return False if it has not done so in time."""
        if self._turn is None or self._turn.done():
            return True
        self._approvals.accepting = False
        await self.process.snapshot_processes()
        await self._connection.notify("session/cancel", {"sessionId": self.session_id})
        self._approvals.withdraw_all()  # Gemini CLI waits for the answers
        await asyncio.wait([self._turn], timeout=_CANCEL_SECONDS)
        return self._turn.done()

    async def cancel_subagent(self, native_id: str) -> None:
        session_id = self._updates.subagent_sessions[native_id]
        await self._connection.notify("session/cancel", {"sessionId": session_id})

    async def end(self) -> str:
        """Stop the process and its descendants, and return a report of what exited."""
        self._end_task = self._end_task or spawn(self._end())
        return await asyncio.shield(self._end_task)

    async def _end(self) -> str:
        self._tools.revoke_credential(self._credential)
        self._approvals.withdraw_all()
        report = await self.process.end()
        self._cleanup.close()
        if self.lost:
            await self._connection.close()
        await stop(self._turn)
        return report

    @property
    def stderr(self) -> str:
        return self.process.stderr.replace(self._credential, "[credential]")

    def _supports(self, capability: str) -> bool:
        return (self._capabilities.get("sessionCapabilities") or {}).get(capability) is not None

    async def _call(self, method: str, params: Json) -> Json:
        return await self._connection.call(method, params, 2 * self._start_seconds)

    def _session_params(self, params: Json) -> Json:
        over_http = bool((self._capabilities.get("mcpCapabilities") or {}).get("http"))
        over_http &= not self._overrides.tools_over_stdio
        server = self._tools.server_entry(self._credential, over_http=over_http)
        meta = {"_meta": self._overrides.session_meta} if self._overrides.session_meta else {}
        return params | meta | {"cwd": self._workspace.cwd, "mcpServers": [server]}

    async def _open(self, method: str, params: Json) -> None:
        """Open the ACP session, then apply the mode and model from the session's settings."""
        opened = await self._call(method, self._session_params(params))
        session_id = opened.get("sessionId") or params.get("sessionId")
        if not session_id or not isinstance(session_id, str):
            raise AgentFailure(f"{self._profile.label} answered `{method}` without a session id")
        self.session_id = session_id
        modes = models = choices.Choice()
        with suppress(*SHAPE_ERRORS):
            modes = choices.modes(opened)
            models = choices.models(opened)
        supported = capabilities.Capabilities(
            modes=modes.labels, models=models.labels, forks=self._supports("fork")
        )
        await asyncio.to_thread(capabilities.remember, self._profile.name, supported)
        self._mode_choice, self._mode.current = modes, modes.current
        if self.settings.mode or self._mode.initial in modes.labels:
            await self._select("mode", modes, self._mode.initial)
            self._mode.current = self._mode.initial
        self._recorder.mode(self._mode.current, int(self._mode.ceiling))
        if self.settings.model:
            await self._select("model", models, self.settings.model)

    async def _select(self, setting: str, choice: choices.Choice, value: str) -> None:
        if value not in choice.labels:
            offered = ", ".join(choice.labels) or "none"
            raise AgentFailure(
                f"{self._profile.label} has no {setting} {value!r}; it offers {offered}"
            )
        if value != choice.current:
            await self._call(*choice.request(self.session_id, value))

    async def _wait_for_replay(self) -> None:
        """An agent may go on replaying the history after it has answered `session/load`."""
        received = -1
        while received != self._updates.received:
            received = self._updates.received
            await asyncio.sleep(_REPLAY_PAUSE_SECONDS)

    async def _run_turn(self, params: Json) -> Json:
        watchers = []
        if server := self._server:
            watchers.append(
                spawn(server.relay(self.session_id, self._has_subagent, self._choose_option))
            )
            watchers.append(spawn(server.watch_retries(self.session_id, self._recorder.retrying)))
        try:
            return await self._connection.call("session/prompt", params)
        except AgentFailure:
            if server and (explanation := await server.explain_model_error(self.session_id)):
                raise AgentFailure(explanation) from None
            raise
        finally:
            for watcher in watchers:
                watcher.cancel()
            self._updates.end_turn()
            self._mode.end_turn()

    def _has_subagent(self) -> bool:
        return any("subagent_type" in call.input for call in self._updates.calls.values())

    async def _on_permission(self, params: Json) -> Json:
        call = self._updates.call(params.get("toolCall") or {})
        request = requests.permission_request(call, params["options"])
        refusal = self._profile.rules.refusal(call)
        if refusal and not self._mode.allows_everything(self._state.settings):
            self._recorder.notice(refusal)
            rejections = (each.id for each in request.options if each.kind == "reject_once")
            return requests.permission_answer(next(rejections, None), {})
        decision = await self._decide(request, harmless=call.own_tool() in PREAPPROVED_TOOLS)
        return requests.permission_answer(decision.option_id, decision.answers)

    async def _on_form(self, params: Json) -> Json:
        decision = await self._decide(requests.form_request(params))
        return requests.form_answer(decision.option_id, decision.answers)

    async def _choose_option(self, request: UserRequest) -> str | None:
        return (await self._decide(request)).option_id

    async def _decide(self, request: UserRequest, harmless: bool = False) -> Decision:
        """Grant a permission once where the session allows it; otherwise ask the user.

        "Always" is never chosen for the user, since it may change the agent's own settings.
        """
        allowed = harmless or self._mode.allows_everything(self._state.settings)
        once = next((each for each in request.options if each.kind == "allow_once"), None)
        if allowed and once and request.kind == "permission" and self._approvals.accepting:
            return Decision(once.id)
        decision = await self._approvals.ask(request)
        chosen = next((each for each in request.options if each.id == decision.option_id), None)
        self._mode.record_answer(request, chosen)
        return decision

    async def _on_update(self, params: Json) -> None:
        await self._updates.receive(params)
        # Until the first prompt, updates are replayed history or echo the mode that was just set.
        is_own_session = params.get("sessionId") == self._updates.session_id
        mode = choices.reported_mode(params["update"]) if is_own_session else ""
        if mode and self._mode.accept(mode):
            self._recorder.mode(mode, int(self._mode.ceiling))
        elif mode:
            spawn(self._undo_mode_change(mode))

    async def _undo_mode_change(self, mode: str) -> None:
        """Switch back to the permitted mode, or else end the process."""
        change = f"{self._profile.label} switched to the mode {mode!r} without your approval"
        if self._mode_choice.method:
            with suppress(AgentFailure):
                await self._call(*self._mode_choice.request(self.session_id, self._mode.current))
                self._recorder.notice(f"{change}, and was switched back.")
                return
        self._recorder.notice(f"{change}, and was stopped.")
        await self.end()
