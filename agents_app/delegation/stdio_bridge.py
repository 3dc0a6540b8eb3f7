"""Carries MCP between stdio and the server's /mcp, for an agent that has no HTTP transport."""

import json
import os
import sys
import threading
import urllib.request

_INTERNAL_ERROR = -32603
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_writing = threading.Lock()


def forward(line: bytes) -> None:
    headers = {
        "Authorization": os.environ["SESSIONYARD_MCP_AUTHORIZATION"],
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
    }
    try:
        with _opener.open(urllib.request.Request(sys.argv[1], line, headers)) as response:
            answer = response.read()
    except OSError as error:
        request_id = json.loads(line).get("id")
        if request_id is None:
            return
        failure = {"code": _INTERNAL_ERROR, "message": str(error)}
        answer = json.dumps({"jsonrpc": "2.0", "id": request_id, "error": failure}).encode()
    if answer:
        with _writing:
            sys.stdout.buffer.write(answer + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    for message in sys.stdin.buffer:
        threading.Thread(target=forward, args=[message], daemon=True).start()
