import pytest

from sessions_app.queries import find_session
from tests.support.claude_store import Transcript
from tests.support.yard import until


@pytest.fixture
def address(indexed):
    def of(transcript):
        indexed()
        return f"/sessions/{find_session(transcript.id).id}/"

    return of


@pytest.mark.parametrize("action", ["resume", "send"])
def test_resume_asks_first_if_another_process_may_be_writing(yard, address, client, action):
    (yard.bin / "claude-agent-acp").symlink_to("/bin/true")
    transcript = Transcript(yard.home, yard.home).prompt("Build").call("Bash", {"command": "make"})
    dialog = client.post(f"{address(transcript)}{action}/", {"text": "Go on"}).text
    assert "may still have it open" in dialog
    assert "Resume anyway" in dialog
    assert "Fork" in dialog
    assert list((yard.own / "journal").iterdir()) == []


def test_the_terminal_command_quotes_the_directory(yard, address, client):
    transcript = Transcript(yard.home, "/code/a b; rm x").prompt("Build").reply("Done.")
    command = f"cd &#x27;/code/a b; rm x&#x27; &amp;&amp; claude --resume {transcript.id}"
    assert f'data-copy="{command}"' in client.get(address(transcript)).text


def test_a_native_subagent_offers_its_root_and_no_message_box(yard, address, client):
    root = Transcript(yard.home).prompt("Build")
    child = root.subagent("Look").reply("Found.")
    root.hand_back(child, "Found.").reply("Done.")
    page = client.get(address(child)).text
    assert 'data-why-not="This is one of Claude Code' in page
    assert f'<a href="{address(root)}">Talk to its root session</a>' in page
    assert 'id="composer"' not in page


def test_a_mistake_in_the_config_disables_resume_and_leaves_the_page(yard, address, client):
    page = address(Transcript(yard.home).prompt("Build").reply("All built."))
    yard.write_config("[limits]\nworking_session = 2")
    shown = client.get(page).text
    assert "All built." in shown
    assert "unknown key &#x27;working_session&#x27;" in shown


def test_resume_is_disabled_without_the_agent_or_the_directory(yard, address, client):
    moved = address(Transcript(yard.home, "/no/such/place").prompt("Build").reply("Done."))
    here = address(Transcript(yard.home, yard.home).prompt("Test").reply("Done."))
    for page in (moved, "/"):
        assert "/no/such/place no longer exists" in client.get(page).text
    assert 'data-why-not="Claude Code cannot be started' in client.get(here).text

    (yard.bin / "claude-agent-acp").touch(0o755)

    assert f'hx-post="{here}resume/"' in client.get(here).text


def test_a_sample_in_the_demo_cannot_be_resumed(yard, address, client):
    yard.env["SESSIONYARD_DEMO"] = "1"
    page = client.get(address(Transcript(yard.home).prompt("Build").reply("Done."))).text
    assert 'data-why-not="This is a sample' in page
    assert 'id="composer"' not in page


def test_a_session_command_that_cannot_work_says_why(driver):
    chat = driver.start("SAY hello", kind="chat")
    reasons = {
        "/session": "The commands are",
        "/session switch": "The commands are",
        "/session switch zzz": "No session has the id",
        "/session back": "no parent",
    }
    for text, reason in reasons.items():
        response = driver.server.http.post(f"/sessions/{chat}/send/", data={"text": text})
        assert response.is_client_error
        assert reason in response.text


def test_other_slash_commands_go_to_the_agent(driver):
    chat = driver.start("SAY hello", kind="chat")
    driver.server.http.post(f"/sessions/{chat}/send/", data={"text": "/sessions\nSAY passed on"})
    until(lambda: driver.texts(chat) == ["hello", "passed on"])
