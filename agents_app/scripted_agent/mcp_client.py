"""Calls the MCP server that the ACP client named, over either transport."""

import json
import os
import subprocess

from agents_app.scripted_agent.rpc import Json

_INITIALIZE_PARAMS = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "scripted-agent", "version": "1"},
}


def call(server: Json, method: str, params: Json) -> Json:
    messages: list[Json] = [
        {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": _INITIALIZE_PARAMS},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": 1, "method": method, "params": params},
    ]
    exchange = _over_http if server.get("type") == "http" else _over_stdio
    answer = json.loads(exchange(server, messages))
    if "error" in answer:
        raise ValueError(answer["error"]["message"])
    result: Json = answer["result"]
    return result


def _over_http(server: Json, messages: list[Json]) -> bytes:
    import urllib.request  # slow to import, and most sessions call no tool

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = _as_dict(server["headers"]) | {
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
    }
    answer = b""
    for message in messages:
        request = urllib.request.Request(server["url"], json.dumps(message).encode(), headers)
        with opener.open(request) as response:
            answer = response.read()
    return answer


def _over_stdio(server: Json, messages: list[Json]) -> bytes:
    command, environment = (
        [server["command"], *server["args"]],
        os.environ | _as_dict(server["env"]),
    )
    answer = b""
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        assert process.stdin and process.stdout
        for message in messages:
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()
            if "id" in message:
                answer = process.stdout.readline()
    return answer


def _as_dict(pairs: list[Json]) -> dict[str, str]:
    return {pair["name"]: pair["value"] for pair in pairs}
