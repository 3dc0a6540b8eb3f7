"""No route or websocket answers without the token, from another origin or under another Host."""

import socket

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from sessionyard import urls
from tests.support.claude_store import Transcript
from tests.support.routes import routes
from tests.support.yard import until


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


def test_every_route_turns_strangers_away(yard):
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


def test_every_websocket_turns_strangers_away(yard):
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


def test_a_browser_trades_the_token_for_a_cookie_and_needs_the_csrf_token(yard):
    Transcript(yard.home, id="s1").prompt("Hello").reply("Hi")
    server = yard.serve()
    until(server.sessions)

    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        welcome = browser.get(f"/sessions/?agent=codex&token={server.token}")
        page = browser.get("/")
        forged = browser.post("/api/sessions/s1/cancel")
        csrf = {"X-CSRFToken": browser.cookies["sessionyard_csrf"], "Origin": server.url}
        genuine = browser.post("/api/sessions/s1/cancel", headers=csrf)
        elsewhere = browser.get(f"{server.url}//example.com/?token={server.token}")

    assert welcome.headers["location"] == "/sessions/?agent=codex"
    assert "HttpOnly; SameSite=Strict" in welcome.headers["set-cookie"]
    assert server.token not in welcome.headers["set-cookie"] + page.text + server.log.read_text()
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    assert "unsafe" not in page.headers["content-security-policy"]
    assert (forged.status_code, genuine.status_code) == (403, 200)
    assert elsewhere.headers["location"] == "/example.com/"


def test_it_works_through_a_tunnel_on_another_port(yard):
    server = yard.serve()
    tunnel = {"Host": "localhost:9999", "Origin": "http://localhost:9999"}

    with httpx.Client(base_url=server.url, headers=tunnel, trust_env=False) as browser:
        assert browser.get(server.login_url, follow_redirects=True).status_code == 200
        csrf = {"X-CSRFToken": browser.cookies["sessionyard_csrf"]}
        assert browser.post("/api/index", headers=csrf).status_code == 200
        cookie = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
    with (
        socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as line,
        connect(
            "ws://localhost:9999/api/events?after=1",
            sock=line,
            origin=tunnel["Origin"],
            additional_headers={"Cookie": cookie},
        ) as events,
    ):
        assert '"reset"' in events.recv(10)
