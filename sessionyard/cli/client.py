"""Call the API of the server that runs on this home."""

import json
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from typing import Any

from sessions_app.core.errors import Unavailable, UserError
from sessionyard.access.credentials import load_token
from sessionyard.address import running_server


@dataclass(frozen=True)
class Client:
    url: str
    token: str

    @classmethod
    def of_running_server(cls) -> "Client":
        if (server := running_server()) is None:
            raise Unavailable(
                "No server is running. Start one with `sessionyard`, "
                "or at each login with `sessionyard service install`."
            )
        return cls(server.url, load_token())

    def request(self, method: str, path: str, **fields: object) -> Any:
        """The answer's JSON. Fields that are None are left out; a refusal is a UserError."""
        given = {name: value for name, value in fields.items() if value is not None}
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            with closing(HTTPConnection(self.url.removeprefix("http://"))) as http:
                http.request(method, path, json.dumps(given) if given else None, headers)
                return _answer(http.getresponse())
        except ConnectionError:
            raise ConnectionError("The server stopped before it answered.") from None


def _answer(response: HTTPResponse) -> Any:
    body = response.read().decode(errors="replace")
    if response.status == 200:
        return json.loads(body)
    if response.status == 401:
        raise UserError("The server has another token. Set SESSIONYARD_TOKEN to the one it uses.")
    is_json = "json" in response.getheader("Content-Type", "")
    message = json.loads(body)["error"] if is_json else body
    raise Unavailable(message) if response.status == Unavailable.status else UserError(message)
