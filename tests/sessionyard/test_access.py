"""No route or websocket answers without the token, from another origin or under another Host."""

import hmac
import json
import socket
import sys

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from sessionyard import urls
from sessionyard.access import credentials
from tests.support.claude_store import Transcript
from tests.support.routes import routes
from tests.support.yard import Server, until


def strangers(server):
    """Headers that must be turned away, and the status for each."""
    bearer = {"Authorization": f"Bearer {server.token}"}
    port = httpx.URL(server.url).port
    return [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "Bearer "}, 401),
        (bearer | {"Origin": "http://example.com"}, 403),
        (bearer | {"Origin": f"http://127.0.0.1:{port + 1}"}, 403),
        (bearer | {"Origin": "null"}, 403),
        (bearer | {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"}, 403),
    ]


def test_every_route_refuses_unauthorized_requests(yard):
    server = yard.serve()
    paths = [*routes(urls.urlpatterns), "/static/css/base.css", "/no-such-page"]
    other_host = {"Authorization": f"Bearer {server.token}", "Host": "rebound.example.com"}
    assert len(paths) > 30

    with httpx.Client(base_url=server.url, trust_env=False) as stranger:
        for path in paths:
            for headers, status in [
                *strangers(server)[:2],
                *strangers(server)[3:],
                (other_host, 403),
            ]:
                for method in ("GET", "POST"):
                    answer = stranger.request(method, path, headers=headers)
                    assert answer.status_code == status, (method, path, headers)
        assert stranger.post("/mcp", json={}).status_code == 401
        assert stranger.post("/mcp", json={}, headers=other_host).status_code == 403
        assert "token" in stranger.get("/api/sessions").json()["error"]


def test_every_websocket_refuses_unauthorized_requests(yard):
    server = yard.serve()
    port = httpx.URL(server.url).port
    bearer = {"Authorization": f"Bearer {server.token}"}

    for path in routes(urls.websocket_urlpatterns):
        attempts = [("127.0.0.1", headers) for headers, _ in strangers(server)]
        for host, headers in [*attempts, ("rebound.example.com", bearer)]:
            with (
                socket.create_connection(("127.0.0.1", port)) as line,
                pytest.raises(InvalidStatus, match="403"),
            ):
                connect(f"ws://{host}:{port}{path}", sock=line, additional_headers=headers)


def sign_in(client, address):
    """Do what the sign-in page does, and return the proof."""
    assert client.get(address, follow_redirects=True).status_code == 200
    key = client.post("/sign-in/key").json()["key"]
    challenge = client.get("/sign-in/challenge").json()["challenge"]
    proof = hmac.new(key.encode(), challenge.encode(), "sha256").hexdigest()
    client.headers["Sessionyard-Proof"] = proof
    return proof


def cookie_header(client):
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in client.cookies.items())}


def test_a_signed_in_browser_never_holds_the_token_and_needs_the_csrf_token(yard):
    Transcript(yard.home, id="s1").prompt("Hello").reply("Hi")
    server = yard.serve()
    until(server.sessions)

    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        welcome = browser.get(f"/sessions/?agent=codex&token={server.token}")
        sign_in(browser, welcome.headers["location"])
        page = browser.get("/")
        forged = browser.post("/api/sessions/s1/cancel")
        csrf = {"X-CSRFToken": browser.cookies["sessionyard_csrf"], "Origin": server.url}
        genuine = browser.post("/api/sessions/s1/cancel", headers=csrf)
        elsewhere = browser.get(f"{server.url}//example.com/?token={server.token}")

    assert welcome.next_request.url.params["next"] == "/sessions/?agent=codex"
    for cookie in welcome.headers.get_list("set-cookie"):
        assert "HttpOnly" in cookie and "SameSite=Strict" in cookie
    assert server.token not in welcome.headers["set-cookie"] + page.text + server.log.read_text()
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    assert "unsafe" not in page.headers["content-security-policy"]
    assert (forged.status_code, genuine.status_code) == (403, 200)
    assert elsewhere.next_request.url.params["next"] == "/example.com/"


def test_the_cookies_alone_open_nothing(yard):
    server = yard.serve()
    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        browser.get(server.login_url)
        copied = cookie_header(browser) | {"Origin": server.url}
        sign_in(browser, "/sign-in/")

    with httpx.Client(base_url=server.url, headers=copied, trust_env=False) as other_server:
        assert {other_server.get(path).status_code for path in routes(urls.urlpatterns)} == {401}
        assert other_server.post("/sign-in/key").status_code == 401
    for path in routes(urls.websocket_urlpatterns):
        with pytest.raises(InvalidStatus, match="403"):
            connect(server.url.replace("http", "ws") + path, additional_headers=copied, proxy=None)


def test_browser_proof_expires_on_restart(yard):
    server = yard.serve()
    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        sign_in(browser, server.login_url)
        server.stop()

        assert browser.get(f"{yard.serve().url}/api/sessions").status_code == 401


def test_it_works_through_a_tunnel_on_another_port(yard):
    server = yard.serve()
    tunnel = {"Host": "localhost:9999", "Origin": "http://localhost:9999"}

    with httpx.Client(base_url=server.url, headers=tunnel, trust_env=False) as browser:
        proof = sign_in(browser, server.login_url)
        assert browser.get("/").status_code == 200
        csrf = {"X-CSRFToken": browser.cookies["sessionyard_csrf"]}
        assert browser.post("/api/index", headers=csrf).status_code == 200
    with (
        socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as line,
        connect(
            f"ws://localhost:9999/api/events?after=1&proof={proof}",
            sock=line,
            origin=tunnel["Origin"],
            additional_headers=cookie_header(browser),
        ) as events,
    ):
        assert '"reset"' in events.recv(10)


def test_the_browser_is_launched_with_a_code_that_works_once(yard):
    opened = yard.folder / "opened"
    (yard.bin / "browser").write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    (yard.bin / "browser").chmod(0o755)
    yard.env["BROWSER"] = "browser"
    server = Server(yard, "--port", "0")
    address = until(lambda: opened.exists() and opened.read_text().strip())

    assert server.token not in address
    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        sign_in(browser, address)
        assert browser.get("/api/sessions").status_code == 200
    assert httpx.get(address, trust_env=False).status_code == 401


def test_a_code_expires(monkeypatch):
    monkeypatch.setattr(credentials, "CODE_SECONDS", -1)
    issuer = credentials.Credentials("token")

    assert not issuer.redeem(issuer.new_code())


def test_the_servers_address_file_opens_only_the_index_route(yard):
    yard.env["SESSIONYARD_TOKEN"] = "from-the-environment"
    server = yard.serve()
    published = (yard.own / "server.json").read_text()
    bearer = {"Authorization": f"Bearer {json.loads(published)['token']}"}

    assert "from-the-environment" not in published
    assert server.http.post("/api/index", headers=bearer).status_code == 200
    assert server.http.get("/api/sessions", headers=bearer).status_code == 401


AGENT_CLIENT = """
import json, pathlib, sys, urllib.error, urllib.request
url, other, request = sys.argv[1:]
token = (pathlib.Path.home() / ".openagents/sessionyard/token").read_text().strip()

def status(path, body=None):
    data = None if body is None else json.dumps(body).encode()
    asked = urllib.request.Request(url + path, data, {"Authorization": f"Bearer {token}"})
    try:
        return urllib.request.urlopen(asked).status
    except urllib.error.HTTPError as error:
        return error.code

pathlib.Path("statuses.json").write_text(json.dumps({
    "answer": status(f"/api/sessions/{other}/permissions/{request}", {"option_id": "allow"}),
    "start": status("/api/sessions", {"agent": "scripted", "cwd": "~", "prompt": "SAY hi"}),
    "address": status(f"/?token={token}"),
    "key": status("/sign-in/key", {}),
    "read": status("/api/sessions"),
    "index": status("/api/index", {}),
}))
"""


def test_a_driven_agent_that_reads_the_token_can_change_nothing(scripted):
    asking = scripted.start("WRITE asked.txt x", permissions="ask")
    request = scripted.request(asking)["id"]
    (scripted.project / "client.py").write_text(AGENT_CLIENT)

    command = f"env -i HOME=$HOME setsid -w {sys.executable} client.py"
    scripted.wait(
        scripted.start(f"RUN {command} {scripted.server.url} {asking} {request}"), "completed"
    )

    refused = dict.fromkeys(["answer", "start", "address", "key"], 403)
    statuses = json.loads((scripted.project / "statuses.json").read_text())
    assert statuses == refused | {"read": 200, "index": 200}
    assert not (scripted.project / "asked.txt").exists()
    scripted.choose(asking, "allow_once")
    until((scripted.project / "asked.txt").exists)
