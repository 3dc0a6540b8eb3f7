"""The model's HTTP side. As the agents' proxy too, it refuses all that is meant for others."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_server.dialects import DIALECTS, INPUT_TOKENS
from tests.support.model_server.script import respond


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # every body that an agent sent


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_failure(404, "not found")

    def do_CONNECT(self):
        self.send_failure(403, "tests reach nothing beyond loopback")

    def do_POST(self):
        with suppress(ConnectionError):  # a cancel looks like the agent hanging up
            self.answer(self.path.partition("?")[0])

    def answer(self, path):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path.endswith(("/count_tokens", ":countTokens")):
            return self.send_json(200, {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS})
        dialect = next((d for end, d in DIALECTS.items() if path.endswith(end)), None)
        if dialect is None:
            return self.send_failure(404, "not found")
        try:
            body = json.loads(raw)
            self.server.requests.append(body)
            request = dialect.parse(body)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            return self.send_failure(400, f"bad request: {error!r}")
        reply = respond(request)
        if reply.status != 200:
            return self.send_failure(reply.status, "scripted failure", reply.headers)
        if not (body.get("stream") or path.endswith(":streamGenerateContent")):
            return self.send_json(200, dialect.whole(request, reply))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for name, data in dialect.stream(request, reply):
            head = f"event: {name}\n" if name else ""
            text = data if isinstance(data, str) else json.dumps(data)
            self.wfile.write(f"{head}data: {text}\n\n".encode())
        return None

    def send_failure(self, status, message, headers=None):
        error = {"type": "invalid_request_error", "code": status, "message": message}
        self.send_json(status, {"type": "error", "error": error}, headers)

    def send_json(self, status, data, headers=None):
        raw = json.dumps(data).encode()
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(raw)))
        self.end_headers()
        self.wfile.write(raw)

    def log_message(self, format, *args):
        pass
