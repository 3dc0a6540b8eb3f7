import json
import os
import sys
from pathlib import Path

from agents_app.scripted_agent import demo
from agents_app.scripted_agent.turn import VERBS, Cancelled, Turn, directives
from agents_app.scripted_agent.wire import Json, RpcError, Wire

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True},
    "mcpCapabilities": {"http": True},
    "sessionCapabilities": {"fork": {}},
}
_USAGE = {"inputTokens": 800, "cachedReadTokens": 200, "outputTokens": 50, "totalTokens": 1050}


class ScriptedAgent:
    def __init__(self, wire: Wire, minimal: bool) -> None:
        self._wire = wire
        self._minimal = minimal
        self._session: Json = {}
        self._turn: Turn | None = None

    def initialize(self, _: Json) -> Json:
        return {"protocolVersion": 1, "agentCapabilities": {} if self._minimal else _CAPABILITIES}

    def new(self, params: Json) -> Json:
        return self._open(params, os.urandom(8).hex(), [])

    def load(self, params: Json) -> Json:
        return self._open(params, params["sessionId"], _remembered(params["sessionId"]))

    def fork(self, params: Json) -> Json:
        return self._open(params, os.urandom(8).hex(), _remembered(params["sessionId"]))

    def prompt(self, params: Json) -> Json:
        turn = self._turn = Turn(self._wire, self._session, params["prompt"])
        self._session["prompts"].append(turn.text)
        self._remember()
        try:
            script = directives(turn.text)
            for verb, argument in script:
                VERBS[verb](turn, argument)
            if not script:
                demo.play(turn, is_first=len(self._session["prompts"]) == 1)
        except Cancelled:
            return {"stopReason": "cancelled"}
        if turn.unreported:
            turn.say(turn.unreported)
        return {"stopReason": "end_turn", "usage": _USAGE}

    def cancel(self, _: Json) -> Json:
        if self._turn:
            self._turn.cancelled.set()
        return {}

    def _open(self, params: Json, session_id: str, prompts: list[str]) -> Json:
        self._session = {
            "id": session_id,
            "cwd": params["cwd"],
            "servers": params["mcpServers"],
            "prompts": prompts,
        }
        self._remember()
        return {"sessionId": session_id}

    def _remember(self) -> None:
        path = _memory(self._session["id"])
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(self._session["prompts"]))
        draft.replace(path)


def _memory(session_id: str) -> Path:
    return Path.home() / ".scripted-agent" / f"{session_id}.json"


def _remembered(session_id: str) -> list[str]:
    try:
        return list(json.loads(_memory(session_id).read_text()))
    except FileNotFoundError:
        raise RpcError(-32002, f"No session {session_id}") from None


def main() -> None:
    wire = Wire()
    agent = ScriptedAgent(wire, minimal="--minimal" in sys.argv)
    wire.serve(
        {
            "initialize": agent.initialize,
            "session/new": agent.new,
            "session/load": agent.load,
            "session/fork": agent.fork,
            "session/prompt": agent.prompt,
            "session/cancel": agent.cancel,
        }
    )
    os._exit(0)  # without waiting for a tool call's thread


main()
