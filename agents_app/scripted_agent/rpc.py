"""JSON-RPC over stdio, with a thread for each incoming call."""

import itertools
import json
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


class RpcError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class RpcConnection:
    def __init__(self) -> None:
        self._writing = threading.Lock()
        self._ids = itertools.count()
        self._answers: dict[int, queue.SimpleQueue[Json]] = {}

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    def request(self, method: str, params: Json) -> Json:
        request_id = next(self._ids)
        answers = self._answers[request_id] = queue.SimpleQueue()
        self._send({"id": request_id, "method": method, "params": params})
        return answers.get()

    def serve(self, methods: dict[str, Callable[[Json], Json]]) -> None:
        for line in sys.stdin.buffer:
            message = json.loads(line)
            if "method" not in message:
                self._answers.pop(message["id"]).put(message.get("result") or {})
            elif "id" in message:
                threading.Thread(target=self._answer, args=(methods, message), daemon=True).start()
            elif message["method"] in methods:
                methods[message["method"]](message["params"])

    def _answer(self, methods: dict[str, Callable[[Json], Json]], message: Json) -> None:
        try:
            if message["method"] not in methods:
                raise RpcError(-32601, "Method not found")
            answer: Json = {"result": methods[message["method"]](message["params"])}
        except Exception as error:  # the caller must get an answer
            code = error.code if isinstance(error, RpcError) else -32603
            answer = {"error": {"code": code, "message": str(error)}}
        self._send({"id": message["id"], **answer})

    def _send(self, message: Json) -> None:
        with self._writing:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
