import json
import os
import sys
from pathlib import Path

from agents_app.scripted_agent import demo
from agents_app.scripted_agent.rpc import Json, RpcConnection, RpcError
from agents_app.scripted_agent.turn import DIRECTIVES, Cancelled, Turn, directives

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True},
    "mcpCapabilities": {"http": True},
    "sessionCapabilities": {"fork": {}},
}
_USAGE = {"inputTokens": 800, "cachedReadTokens": 200, "outputTokens": 50, "totalTokens": 1050}


class ScriptedAgent:
    def __init__(self, connection: RpcConnection, minimal: bool) -> None:
        self._connection = connection
        self._minimal = minimal
        self._session: Json = {}
        self._turn: Turn | None = None

    def initialize(self, _: Json) -> Json:
        return {"protocolVersion": 1, "agentCapabilities": {} if self._minimal else _CAPABILITIES}

    def new(self, params: Json) -> Json:
        return self._open(params, os.urandom(8).hex(), [])

    def load(self, params: Json) -> Json:
        return self._open(params, params["sessionId"], _load_prompts(params["sessionId"]))

    def fork(self, params: Json) -> Json:
        return self._open(params, os.urandom(8).hex(), _load_prompts(params["sessionId"]))

    def prompt(self, params: Json) -> Json:
        turn = self._turn = Turn(self._connection, self._session, params["prompt"])
        self._session["prompts"].append(turn.text)
        self._save()
        try:
            script = directives(turn.text)
            for verb, argument in script:
                DIRECTIVES[verb](turn, argument)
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
        self._save()
        return {"sessionId": session_id}

    def _save(self) -> None:
        path = _session_file(self._session["id"])
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(self._session["prompts"]))
        draft.replace(path)


def _session_file(session_id: str) -> Path:
    return Path.home() / ".scripted-agent" / f"{session_id}.json"


def _load_prompts(session_id: str) -> list[str]:
    try:
        return list(json.loads(_session_file(session_id).read_text()))
    except FileNotFoundError:
        raise RpcError(-32002, f"No session {session_id}") from None


def main() -> None:
    connection = RpcConnection()
    agent = ScriptedAgent(connection, minimal="--minimal" in sys.argv)
    connection.serve(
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
