"""Sessions outlive the agents' own files, and the cache."""

import shutil
import signal

import zstandard

from tests.sessions_app.indexing.deleting import held_bytes
from tests.support.claude_store import Transcript
from tests.support.yard import until


def test_a_session_whose_file_was_cleaned_up_stays_whole_without_the_cache(yard):
    session = Transcript(yard.home).prompt("Prune the orchard").bash("ls", "damson").reply("Done")
    before, written = yard.json("session", "show", session.id), session.path.read_bytes()
    shutil.rmtree(yard.home / ".claude")
    archived = yard.json("session", "show", session.id)
    shutil.rmtree(yard.own / "cache")

    assert archived == before | {"archived": True, "held_in": "archive"}
    assert yard.json("session", "show", session.id) == archived
    assert [hit["session_id"] for hit in yard.json("search", "damson")] == [before["id"]]
    [archive] = (yard.own / "archive").rglob("*.zst")
    with zstandard.open(archive) as plain:
        assert written in plain.read()


def test_archiving_can_be_turned_on_later(yard):
    yard.write_config("[archive]\nenabled = false\n")
    session = Transcript(yard.home).prompt("Hello").reply("Hi")
    assert len(yard.json("search", "hello")) == 1
    assert not (yard.own / "archive").exists()

    yard.write_config("")
    yard.run("index")
    session.path.unlink()
    shutil.rmtree(yard.own / "cache")

    assert len(yard.json("session", "show", session.id)["messages"]) == 2


def test_an_extra_store_is_labelled_and_ranks_below_the_archive(yard):
    laptop = yard.folder / "laptop"
    Transcript(laptop, id="only-there").prompt("On the laptop")
    Transcript(laptop, id="both").prompt("The synced copy")
    local = Transcript(yard.home, id="both").prompt("The local copy")
    yard.write_config(f'[[stores]]\nagent = "claude-code"\npath = "{laptop}"\nlabel = "Laptop"\n')
    yard.run("index")
    local.path.unlink()
    shutil.rmtree(yard.own / "cache")

    found = {(s["title"], s["held_in"], s["store_label"]) for s in yard.json("session", "list")}

    assert found == {("On the laptop", "extra", "Laptop"), ("The local copy", "archive", "")}


def test_delete_leaves_no_word_behind_and_the_session_does_not_come_back(yard):
    root = Transcript(yard.home).prompt("Keep the damson")
    child = root.subagent("Look", description="Zyzzogeton").bash("ls", "xanthophyll")
    grandchild = child.subagent("Quokkafruit").reply("None")
    server = yard.serve()
    until(lambda: len(server.sessions()) == 3)
    child.reply("Wapentake")
    until(lambda: server.search("wapentake"))

    server.http.post(f"/sessions/{server.session(child.id)['id']}/delete/")
    server.stop(signal.SIGKILL)

    assert len(list((yard.own / "archive").rglob("*.zst"))) == 1
    server = yard.serve()  # it goes on erasing, and Sources says so until it is done
    server.http.post("/api/index")
    until(lambda: "being erased" not in server.http.get("/sources/").raise_for_status().text)
    server.stop(signal.SIGKILL)
    held = held_bytes(yard)
    for word in (b"xanthophyll", b"okkafruit", b"apentake", grandchild.id.encode()):
        assert word not in held
    child.reply("Still writing")
    shutil.rmtree(yard.own / "cache")
    assert [each["native_id"] for each in yard.json("session", "list")] == [root.id]
    assert child.path.exists()
