"""Who sees what, on every route."""

import io
import json
import re
import subprocess
import sys
import zipfile

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from benchmarks.team.simulated import session
from sessions_app.core.entries import Entry, FileEdit, Kind, Tool
from team_app.protocol import Ask, Batch, Ping, TouchRecord
from tests.support.yard import CHECKOUT, until
from tests.team_app.support import events_until, share, updates_until, visitor

pytestmark = pytest.mark.server

# Run with the team server's settings.
ROUTES = """
import json, django
django.setup()
from django.urls import URLResolver
from sessionyard.team import urls

def walk(patterns, prefix="/"):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from walk(each.url_patterns, f"{prefix}{each.pattern}")
        else:
            yield f"{prefix}{each.pattern}", each.callback is not urls.only_on_a_machine

from django.apps import apps
read = apps.get_app_config("sessions_app").get_models()
rows = {each.__name__: each.objects.count() for each in read}
sockets = [path for path, _ in walk(urls.websocket_urlpatterns)]
print(json.dumps({"pages": dict(walk(urls.urlpatterns)), "sockets": sockets, "rows": rows}))
"""
PUBLIC = {"/health", "/sign-in/", "/invitation/<str:secret>/"}
CHANGES_NOTHING_OF_OTHERS = ("/sign-in/", "/sign-out/", "/team/code/")


def tree(word, **header):
    """A working root and its subagent, with the word in every field that has text."""
    path = f"/{word}/{word}.py"
    call = Entry(Kind.CALL, tool=Tool("Edit", "edit", path), changes=[FileEdit(path, "a", word)])
    texts = ("title", "branch", "model", "doing", "last_reply", "evidence", "agent", "native_id")
    header |= dict.fromkeys(texts, word) | {"status": "active", "activity": "needs_you"}
    options = [{"id": "yes", "kind": "allow_once", "name": word}]
    header["pending_permissions"] = [{"id": "0", "title": word, "options": options}]
    entries = (f"common {word}", call, Entry(Kind.RESULT, f"common {word}"))
    root = session(*entries, project=word, **header)
    root.entries[1].touches = [TouchRecord(at, 1, True, 1, 1, False, False) for at in (path, "/a")]
    root.calls[0].model = word
    return root, session(*entries, parent_id=root.id, project=word, title=word)


def body(response):
    if response.headers.get("content-type") != "application/zip":
        return response.text + str(response.headers)
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return "".join(archive.read(name).decode() for name in archive.namelist())


def requests_to(route, session_id):
    """A route with each query that makes it show something."""
    path = re.sub(r"<[^>]+>", "0", re.sub(r"<(\w+:)?reference>", session_id, route))
    queries = {
        "/search/": ["q=common", "q=file:py", f"q=common&session={session_id}"],
        "/api/search": ["q=common", "q=after:2020-01-01", f"q=common&session={session_id}"],
        "/usage/": ["", "by=person", "by=model&range=all"],
        "/api/usage": ["by=person", "by=project", "by=model", "by=agent"],
        "/sessions/": ["", "level=subagent", "status=needs_you"],
        "/sessions/<str:reference>/": ["", "view=files", "view=find&q=common", "view=talk"],
        "/sessions/<str:reference>/gap/": ["start=0&stop=9"],
        "/sessions/<str:reference>/edits/": ["path=/a"],
        "/sessions/<str:reference>/seek/": ["kind=prompt", "kind=error"],
        "/sessions/<str:reference>/entries/<int:seq>/sections/<int:number>/": ["start=0&stop=9"],
    }
    return [f"{path}?{query}" for query in queries.get(route, [""])]


def test_no_route_shows_or_changes_a_private_session(cluster, owner, teammate, simulated):
    machine = simulated(owner, share=["quince"], allow_control=True)
    private, shared = tree("medlar"), tree("quince")
    machine.send(*private, *shared)
    described = subprocess.run(
        [sys.executable, "-c", ROUTES],
        env=cluster.environment | {"DJANGO_SETTINGS_MODULE": "sessionyard.team.settings"},
        cwd=CHECKOUT,
        capture_output=True,
        check=True,
    )
    found = json.loads(described.stdout)
    hidden = ["medlar", private[0].id, private[1].id]
    before = owner.sessions()

    assert set(found["rows"].values()) == {0}  # with no viewer named, even for a superuser
    served = [route for route, is_served in found["pages"].items() if is_served]
    assert len(served) > 40
    for route in ("/files/", "/files/blame/", "/projects/", "/ralph/", "/import/"):
        assert "not on the team server" in owner.http.get(route).text
    for path in (
        "/new/",
        "/api/commits/3f2a9c1",
        "/api/index",
        "/mcp",
        f"/sessions/{shared[0].id}/changes/",
    ):
        assert owner.http.get(path).status_code == 404
    assert owner.http.post("/api/sessions", json={}).status_code == 405
    assert owner.http.get(f"/sessions/{shared[0].id}/entries/0/raw/").status_code == 404

    fields = {"shared": "true", "starred": "true", "name": "x", "text": "x", "option_id": "yes"}
    fields["project"] = private[0].header.project_path
    with visitor(owner.url) as stranger, visitor(owner.url, **machine.headers) as other_machine:
        for route in found["pages"]:
            machine.request(Ping())  # or it would go offline during a slow walk
            for url in requests_to(route, private[0].id):
                for outsider in (stranger, other_machine) if route not in PUBLIC else ():
                    refused = outsider.get(url)
                    assert refused.status_code in (302, 401, 405), url
                    assert "quince" not in body(refused)
                seen = teammate.http.get(url)
                assert seen.status_code < 500, url
                if private[0].id in url:
                    assert seen.status_code in (404, 405), url
                    unknown = teammate.http.get(url.replace(private[0].id, "0" * 20))
                    assert seen.status_code == unknown.status_code
                else:
                    assert [each for each in hidden if each in body(seen)] == [], url
            if route in CHANGES_NOTHING_OF_OTHERS or route.endswith("/star/"):
                continue
            for target in (private[0].id, shared[0].id):
                [url, *_] = [each.split("?")[0] for each in requests_to(route, target)]
                given = {"text": "x"} if "messages" in url else {"option_id": "yes"}
                sent = {"json": given if "cancel" not in url else {}} if "/api/" in url else {}
                for caller in (stranger, teammate.http) if route != "/favicon.ico" else ():
                    answer = caller.post(url, **sent or {"data": fields})
                    assert 400 <= answer.status_code < 500 or route == "/sources/", url

    for route in (each for each in served if "reference" in each):
        for url in requests_to(route, shared[0].id):
            seen = teammate.http.get(url)
            assert seen.status_code in (200, 403, 405), url
            assert [each for each in hidden if each in body(seen)] == [], url
    # The same look finds it where it may be seen.
    for url in ("/", "/sessions/", "/search/?q=common", "/usage/", "/usage.csv", "/api/sessions"):
        assert "medlar" in body(owner.http.get(url)) and "quince" in body(teammate.http.get(url))
    assert "common quince" in body(teammate.http.get(f"/api/sessions/{shared[0].id}/bundle.zip"))
    assert [each.get("/api/usage")["total"]["calls"] for each in (owner, teammate)] == [4, 2]
    assert [each.get("/api/status")["needs_you"] for each in (owner, teammate)] == [2, 1]
    assert "of 2 sessions" in " ".join(teammate.http.get("/search/").text.split())
    assert owner.sessions() == before
    assert cluster.sql("SELECT * FROM team_app_action WHERE user_id = %s", owner.id) == []

    assert sorted(found["sockets"]) == ["/api/events", "/live/"]
    for path in (*found["sockets"], "/api/machine/link"):
        with pytest.raises(InvalidStatus):
            connect(f"ws{owner.url[4:]}{path}", proxy=None)
    pages = [{"page": "now"}, {"page": "history"}, {"page": "session", "session": shared[0].id}]
    for number, page in enumerate(pages):
        with teammate.socket("/live/", **page) as socket:
            received = updates_until(socket, "quince")
            for root, text in ((private[0], "medlar"), (shared[0], f"turn{number}")):
                machine.send(session(text, id=root.id, first_seq=3 + number, project=root.scope))
            received += updates_until(socket, f"turn{number}")
            assert [each for each in hidden if each in received] == []
            machine.send(shared[0])
    with teammate.socket("/live/", page="session", session=private[0].id) as socket:
        assert "medlar" not in updates_until(socket, '"gone": true')
    with teammate.socket("/api/events", after=0) as socket:
        last = machine.send(session("The end", project="quince"))
        received = json.dumps(events_until(socket, "session_started", last))
        assert "quince" in received and [each for each in hidden if each in received] == []


def test_unsharing_tells_open_pages_and_event_clients(owner, teammate, simulated):
    root = session("Prune the medlar")
    simulated(owner).send(root, session("Look", parent_id=root.id))
    assert teammate.sessions() == []

    share(owner, root.id)
    assert len(teammate.sessions()) == 2
    with (
        teammate.socket("/live/", page="session", session=root.id) as page,
        teammate.socket("/api/events") as events,
    ):
        updates_until(page, "Prune the medlar")
        share(owner, root.id, "false")

        updates_until(page, '"gone": true')
        events_until(events, "session_deleted", root.id)
    assert teammate.sessions() == teammate.search("medlar") == []
    assert len(owner.sessions()) == 2


def test_a_project_is_shared_from_the_machines_that_chose_to(owner, teammate, simulated):
    first = simulated(owner, share=["orchard"]).send(session("From the first"))
    second = simulated(owner).send(session("From the second"))
    project = {"project": "git.example.com/team/orchard"}
    assert [each["id"] for each in teammate.sessions()] == [first]

    assert owner.http.post("/team/share/", data=project | {"shared": "true"}).is_redirect
    assert {each["id"]: each["machine"] for each in teammate.sessions()} == {
        first: "laptop",
        second: "laptop-2",
    }
    refused = owner.http.post(f"/sessions/{first}/share/", data={"shared": "false"})
    assert refused.status_code == 409 and "whole project is shared" in refused.text

    assert owner.http.post("/team/share/", data=project | {"shared": "false"}).is_redirect
    assert teammate.sessions() == []


def test_a_machine_cannot_write_to_or_hang_from_another_machines_session(
    owner, teammate, simulated
):
    original = simulated(owner, share=["orchard"]).send(session("The original"))
    other = simulated(teammate, share=["orchard"])

    assert other.request(Batch(sessions=[session("A child", parent_id=original)])).is_stale
    assert other.request(Batch(sessions=[session("More", id=original, first_seq=1)])).is_stale
    assert not other.request(Ask(original)).exists
    other.request(Batch(deleted=[original]))
    other.send(session("The same id", id=original))

    assert [each["text"] for each in owner.messages(original)] == ["The original"]
    assert {(each["title"], each["owner"]) for each in owner.sessions()} == {
        ("The original", owner.name),
        ("The same id", teammate.name),
    }


def test_only_its_owner_is_alerted_to_a_request(owner, teammate, simulated):
    simulated(owner, share=["quince"]).send(*tree("quince"))

    for member, alerts in ((owner, 1), (teammate, 0)):
        with member.socket("/live/") as socket:
            assert len(json.loads(socket.recv(30))["needs_you"]) == alerts


def test_stars_are_each_members_own(owner, teammate, simulated):
    session_id = simulated(owner, share=["orchard"]).send(session("Prune"))

    teammate.http.post(f"/sessions/{session_id}/star/", data={"starred": "true"})
    owner.http.post(f"/sessions/{session_id}/rename/", data={"name": "Graft"})

    assert [each.sessions()[0]["starred"] for each in (owner, teammate)] == [False, True]
    assert [hit["title"] for hit in teammate.search("graft")] == ["Graft"]


def test_a_revoked_token_loses_its_open_websocket(cluster, owner):
    [(token_id,)] = cluster.sql("SELECT id FROM team_app_secret WHERE user_id = %s", owner.id)
    with owner.socket("/api/events") as socket:
        assert owner.http.post(f"/team/tokens/{token_id}/revoke/").is_redirect

        with pytest.raises(ConnectionClosed):
            socket.recv(30)
    assert owner.http.get("/api/sessions").status_code == 401


def test_a_revoked_machine_is_cut_off_and_its_sessions_stay(cluster, owner, teammate, simulated):
    machine = simulated(owner)
    working = session("Prune", status="active", activity="working")
    machine.send(working)
    [(machine_id,)] = cluster.sql("SELECT id FROM team_app_machine WHERE owner_id = %s", owner.id)
    for action in ("revoke", "remove"):
        assert teammate.http.post(f"/team/machines/{machine_id}/{action}/").status_code == 404

    assert owner.http.post(f"/team/machines/{machine_id}/revoke/").is_redirect

    assert "revoked" in machine.receive()
    with pytest.raises(InvalidStatus):
        machine.open()
    leaving = httpx.post(f"{owner.url}/api/machine/leave", headers=machine.headers, trust_env=False)
    assert leaving.status_code == 401
    assert [each["status"] for each in owner.sessions()] == ["aborted"]
    simulated(owner).send(working)  # the same machine, joined again
    assert until(lambda: [each["status"] for each in owner.sessions()] == ["active"])
