"""A real machine: what it sends, and how its owner steers it."""

import json

import pytest

from tests.support.claude_store import Transcript
from tests.support.yard import until
from tests.team_app.support import stored_text, updates_until

pytestmark = pytest.mark.server

KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
LATE = "plum-Xq7vT2mK9z"  # nothing marks it as a secret until it is assigned


def repository(folder, remote):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/config").write_text(f'[remote "origin"]\n\turl = {remote}\n')
    return folder


def test_a_machine_sends_masked_sessions_until_it_leaves(cluster, yard, owner, teammate, join):
    shop = repository(yard.home / "shop", "https://dev:remote-Pw9x@Git.example.com/team/shop.git")
    shared = Transcript(yard.home, shop).prompt(f"Log in with {LATE}")
    child = shared.subagent(f"Try {LATE} too")
    shared.hand_back(child.reply("No luck."), "No luck.").bash("env", f"TOKEN={KEY}")
    shared.record("user", message={"role": "user", "content": "Go on"}, rawOnly="in-the-record")
    shared.subagent("Look further")
    private = Transcript(yard.home, yard.home / "diary").prompt("A private damson").reply("Yes.")
    doomed = Transcript(yard.home, shop).prompt("A bullace").reply("Yes.")
    unwanted = Transcript(yard.home, shop).prompt("A greengage").reply("Yes.")

    preview = join("--share", shop, "--dry-run").stdout
    assert "the whole team       5 sessions  git.example.com/team/shop" in preview
    assert f"only you              1 session  {yard.home}/diary" in preview
    assert yard.json("team", "status") == {"joined": False}
    server = yard.serve()
    assert f"Joined as {owner.name}" in join("--share", shop).stdout
    until(lambda: yard.json("team", "status")["waiting"] == 0)

    local = {each["native_id"]: each["id"] for each in server.sessions()}
    assert {each["native_id"]: each["id"] for each in owner.sessions()} == local
    assert private.id not in {each["native_id"] for each in teammate.sessions()}
    seen = teammate.get(f"/api/sessions/{shared.id}")
    assert (seen["owner"], seen["machine"], seen["project"]) == (owner.name, "laptop", "shop")
    assert seen["children"] == server.session(shared.id)["children"]
    # The two databases add the same costs in different orders.
    total = pytest.approx(server.get("/api/usage")["total"], rel=1e-12)
    assert owner.get("/api/usage")["total"] == total
    assert LATE in stored_text(cluster)

    credential = json.loads((yard.own / "team/membership.json").read_text())["credential"]
    with teammate.socket("/live/", page="session", session=seen["id"]) as page:
        updates_until(page, "Log in with")
        shared.bash("cat .env", f"DB_PASSWORD={LATE}\nand {credential}").reply("All is ripe.")
        updates_until(page, "All is ripe.")
    until(lambda: LATE.lower() not in stored_text(cluster).lower())
    stored = stored_text(cluster)
    for never in (KEY, credential, "remote-Pw9x", "in-the-record", str(yard.home)):
        assert never not in stored
    assert teammate.messages(child.id)[0]["text"] == "Try [REDACTED] too"

    assert server.http.post(f"/sessions/{local[doomed.id]}/delete/").is_redirect
    assert owner.http.post(f"/sessions/{local[unwanted.id]}/delete/").is_redirect
    unwanted.prompt("More greengage")
    until(lambda: len(server.messages(unwanted.id)) == 3)
    private.prompt("x" * 5_000_000 + " The last word")
    until(lambda: owner.search("last word"))
    until(lambda: "bullace" not in stored_text(cluster))
    assert "greengage" not in stored_text(cluster)
    assert "Too large for the team server" in owner.messages(private.id)[-1]["text"]

    with teammate.socket("/live/", page="session", session=seen["id"]) as page:
        updates_until(page, "Log in with")
        assert "were deleted" in yard.run("team", "leave").stdout
        updates_until(page, '"gone": true')
    assert owner.sessions() == []
    assert "damson" not in stored_text(cluster)
    assert len(server.sessions()) == 5
    assert server.log.read_text() == ""


def test_only_the_owner_answers_sends_and_cancels(yard, scripted, owner, teammate, join):
    join("--allow-control", "--share", scripted.project)
    session_id = scripted.start("WRITE note.txt ripe", kind="chat", permissions="ask")
    path = f"/api/sessions/{session_id}"
    [request] = until(lambda: owner.http.get(path).json().get("pending_permissions"))
    allow = next(each["id"] for each in request["options"] if each["kind"] == "allow_once")
    actions = [
        (f"{path}/permissions/{request['id']}", {"option_id": allow}),
        (f"{path}/messages", {"text": "SLOW 200"}),
        (f"{path}/cancel", {}),
    ]

    for url, body in actions:
        assert teammate.http.post(url, json=body).status_code == 403
    wrong = owner.http.post(actions[0][0], json={"option_id": "maybe"})
    assert wrong.status_code == 400 and "Unknown option_id" in wrong.json()["error"]
    assert not (scripted.project / "note.txt").exists()

    assert owner.http.post(actions[0][0], json=actions[0][1]).json()["pending_permissions"] == []
    until((scripted.project / "note.txt").exists)
    assert owner.http.post(actions[1][0], json=actions[1][1]).status_code == 200
    scripted.wait_for_chunk(session_id)
    assert owner.http.post(actions[2][0]).json()["reason"] == "cancelled"

    assert scripted.session(session_id)["reason"] == "cancelled"
    assert "Answered a request: allow once" in owner.http.get("/team/").text
    recorded = (yard.own / "team/actions.jsonl").read_text().splitlines()
    assert [json.loads(each)["action"] for each in recorded][1:] == ["answer", "message", "cancel"]


def test_leaving_without_the_server_needs_force(yard, join):
    join()
    file = yard.own / "team/membership.json"
    assert file.stat().st_mode & 0o077 == 0
    assert (
        "team leave` first"
        in yard.run("team", "join", "http://localhost", "--code", "x", check=False).stderr
    )
    file.write_text(json.dumps(json.loads(file.read_text()) | {"url": "http://127.0.0.1:1"}))

    assert "still a member" in yard.run("team", "leave", check=False).stderr
    assert "stay there" in yard.run("team", "leave", "--force").stdout
    assert not file.exists()
