"""One turn: what the agent can say and do, and the directives that name those things."""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from agents_app.scripted_agent import mcp_client
from agents_app.scripted_agent.rpc import Json, RpcConnection, RpcError

_CHUNK_SECONDS = 0.25
_OPTIONS = [
    {"optionId": "no", "kind": "reject_once", "name": "Deny"},
    {"optionId": "yes", "kind": "allow_once", "name": "Allow"},
]


class Cancelled(Exception):
    pass


class Turn:
    def __init__(self, connection: RpcConnection, session: Json, prompt: list[Json]) -> None:
        self._connection = connection
        self._session = session
        self._images = sum(block["type"] == "image" for block in prompt)
        self.text = "\n".join(block["text"] for block in prompt if block["type"] == "text")
        self.cwd = Path(session["cwd"])
        self.cancelled = threading.Event()
        self.unreported = ""  # a tool's output that no reply has followed

    def update(self, name: str, /, **fields: object) -> None:
        update = {"sessionUpdate": name, **fields}
        self._connection.notify(
            "session/update", {"sessionId": self._session["id"], "update": update}
        )

    def wait(self, seconds: float) -> None:
        if self.cancelled.wait(seconds):
            raise Cancelled

    def say(self, text: str) -> None:
        self.unreported = ""
        self.update("agent_message_chunk", content={"type": "text", "text": text})

    def think(self, text: str) -> None:
        self.update("agent_thought_chunk", content={"type": "text", "text": text})

    def use_tool(self, call: Json, act: Callable[[], str], *, ask: bool = False) -> str:
        call = {"toolCallId": os.urandom(6).hex(), **call}
        self.update("tool_call", **call)
        try:
            if ask and not self._permitted(call):
                raise ValueError("The user denied it")
            output, status = act(), "completed"
        except (OSError, ValueError) as error:
            output, status = f"ERROR {error}", "failed"
        self.wait(0)
        content = [*call.get("content", []), _text_content(output)]
        self.update(
            "tool_call_update", toolCallId=call["toolCallId"], status=status, content=content
        )
        self.unreported = f"DONE {output}".strip()
        return output

    def call_tool(self, name: str, arguments: Json) -> str:
        def act() -> str:
            result = self._ask_server("tools/call", {"name": name, "arguments": arguments})
            text: str = result["content"][0]["text"]
            if result.get("isError"):
                raise ValueError(text)
            return text

        call = {"title": name, "name": f"mcp__sessionyard__{name}", "rawInput": arguments}
        output = self.use_tool(call, act, ask=name != "delegate_task")
        if running := re.match(r"session_id: (\w+)\nThe subagent is still running", output):
            return self.call_tool("wait_for_task", {"session_id": running[1]})
        return output

    def _ask_server(self, method: str, params: Json) -> Json:
        """In a thread, so that a cancel need not wait for the answer."""
        from concurrent.futures import ThreadPoolExecutor, wait

        server = self._session["servers"][0]
        answer = ThreadPoolExecutor(1).submit(mcp_client.call, server, method, params)
        while wait([answer], timeout=0.05).not_done:
            self.wait(0)
        return answer.result()

    def _permitted(self, call: Json) -> bool:
        params = {"sessionId": self._session["id"], "toolCall": call, "options": _OPTIONS}
        outcome = self._connection.request("session/request_permission", params)["outcome"]
        if outcome["outcome"] == "cancelled":
            raise Cancelled
        return bool(outcome["optionId"] == "yes")

    def slow(self, argument: str) -> None:
        count, _, word = argument.partition(" ")
        for number in range(int(count)):
            self.wait(_CHUNK_SECONDS)
            self.say(f"{word or 'chunk'}{number} ")

    def notice(self, text: str) -> None:
        self.update("notice", severity="warning", title=text)

    def recall(self, _: str) -> None:
        earlier = [each for prompt in self._session["prompts"][:-1] for each in directives(prompt)]
        self.say("RECALLED: " + " | ".join(" ".join(each).strip() for each in earlier))

    def echo(self, _: str) -> None:
        self.say(f"ECHO with {self._images} images: {self.text}")

    def write(self, argument: str) -> None:
        name, _, text = argument.partition(" ")
        path = self.cwd / name
        diff = {"type": "diff", "path": str(path), "newText": f"{text}\n"}
        call = {"title": f"Write {name}", "kind": "edit", "content": [diff]}
        call |= {"name": "write", "locations": [{"path": str(path)}]}
        self.use_tool(call, lambda: f"Wrote {path.write_text(diff['newText'])} bytes", ask=True)

    def run(self, command: str) -> None:
        def act() -> str:
            # Like real agents' commands, it has a session of its own. Unlike theirs, it is left
            # running after a cancel.
            process = subprocess.Popen(
                command, shell=True, cwd=self.cwd, text=True, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            )  # fmt: skip
            while True:
                try:
                    return process.communicate(timeout=0.05)[0]
                except subprocess.TimeoutExpired:
                    self.wait(0)

        call = {"title": command, "name": "shell", "kind": "execute"}
        self.use_tool(call | {"rawInput": {"command": command}}, act, ask=True)

    def ask(self, argument: str) -> None:
        choices = argument.split(",")
        field = {"type": "string", "title": "Choice", "enum": choices, "default": choices[0]}
        form = {"type": "object", "properties": {"choice": field}, "required": ["choice"]}
        params = {"mode": "form", "message": "Which one?", "requestedSchema": form}
        answer = self._connection.request(
            "elicitation/create", {"sessionId": self._session["id"], **params}
        )
        self.wait(0)
        self.say(f"ANSWER {answer.get('content', {}).get('choice', answer['action'])}")

    def mode(self, mode_id: str) -> None:
        self.update("current_mode_update", currentModeId=mode_id)

    def tools(self, _: str) -> None:
        offered = self._ask_server("tools/list", {})["tools"]
        self.say("TOOLS: " + " ".join(tool["name"] for tool in offered))

    def server(self, _: str) -> None:
        self.say(json.dumps(self._session["servers"][0]))

    def call(self, argument: str) -> None:
        name, _, arguments = argument.partition(" ")
        self.call_tool(name, json.loads(arguments or "{}"))

    def fail(self, argument: str) -> None:
        code, _, message = argument.partition(" ")
        raise RpcError(int(code), message or "scripted failure")

    def crash(self, _: str) -> None:
        print("scripted crash", file=sys.stderr, flush=True)
        os._exit(3)

    def hang(self, _: str) -> None:
        threading.Event().wait()

    def garbage(self, _: str) -> None:
        print("scripted garbage", file=sys.stderr, flush=True)
        print("this is not JSON\n" * 100, flush=True)
        self.hang("")


DIRECTIVES: dict[str, Callable[[Turn, str], None]] = {
    "SAY": Turn.say,
    "SLOW": Turn.slow,
    "THINK": Turn.think,
    "NOTICE": Turn.notice,
    "RECALL": Turn.recall,
    "ECHO": Turn.echo,
    "WRITE": Turn.write,
    "RUN": Turn.run,
    "ASK": Turn.ask,
    "MODE": Turn.mode,
    "TOOLS": Turn.tools,
    "SERVER": Turn.server,
    "CALL": Turn.call,
    "FAIL": Turn.fail,
    "CRASH": Turn.crash,
    "HANG": Turn.hang,
    "GARBAGE": Turn.garbage,
}


def directives(prompt: str) -> list[tuple[str, str]]:
    return re.findall(rf"^({'|'.join(DIRECTIVES)})(?: +(.*))?$", prompt, re.MULTILINE)


def _text_content(text: str) -> Json:
    return {"type": "content", "content": {"type": "text", "text": text}}
