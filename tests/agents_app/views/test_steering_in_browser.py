import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot, serious_violations
from tests.support.claude_store import Transcript
from tests.support.repositories import add_remote, commit_file, git, install_gh
from tests.support.steering import button, say, shown_session, start_from_form

pytestmark = pytest.mark.browser

PASTE_AN_IMAGE = """box => {
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File(["not much of a picture"], "shot.png", {type: "image/png"}));
  box.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
}"""


def test_a_task_goes_from_the_form_to_a_pull_request_a_merge_and_a_clean_up(
    yard, scripted, repository, visit, console_errors
):
    add_remote(repository)
    pull_requests = install_gh(yard.bin)
    Transcript(yard.home, repository).prompt("Earlier work").reply("Done.")
    (repository / "notes.txt").write_text("uncommitted")
    server = scripted.serve()
    page = visit(server, f"/new/?cwd={repository}")
    expect(page.get_by_text("The worktree will lack")).to_be_visible()
    screenshot(page, "new-session", full_page=True)
    assert serious_violations(page) == []

    task = start_from_form(page, "scripted", repository, "Greet\nWRITE hello.txt <b>hello</b>")
    expect(page.locator(".request ins")).to_have_text("+<b>hello</b>")
    screenshot(page, "permission-request")
    assert serious_violations(page) == []
    page.locator(".request .primary").click()
    scripted.wait(task, "completed")
    expect(page.locator(".lifecycle b")).to_have_text(["Started", "Completed"])
    page.locator("#control-panel").get_by_role("link", name="hello.txt").click()

    expect(page.locator("ins")).to_have_text("<b>hello</b>")
    expect(button(page, "Merge into main")).to_have_attribute("title", re.compile("Commit the"))
    screenshot(page, "changes")
    assert serious_violations(page) == []
    dialog = page.get_by_role("dialog")
    button(page, "Commit").click()
    button(dialog, "Commit").click()
    button(page, "Open a pull request").click()
    expect(dialog).to_contain_text("PR_SUMMARY.md")
    screenshot(page, "pull-request")
    button(dialog, "Push and open").click()
    expect(
        page.get_by_role("link", name="https://git.example.test/shop/shop/pull/1")
    ).to_be_visible()
    assert pull_requests()[0]["head"] == server.session(task)["branch"]

    button(page, "Clean up").click()
    expect(dialog).to_contain_text("This work would be lost")
    screenshot(page, "clean-up")
    button(dialog, "Close").click()

    commit_file(repository, "hello.txt", "another greeting\n")
    button(page, "Merge into main").click()
    button(dialog, "Merge").click()
    expect(dialog.get_by_role("alert")).to_contain_text("conflicts with main in hello.txt")
    assert all("409" in error for error in console_errors)
    console_errors.clear()
    git(repository, "reset", "-q", "--hard", "HEAD~")
    button(dialog, "Merge").click()
    expect(page.get_by_text("no changes that are not in main")).to_be_visible()
    assert "<b>hello</b>" in (repository / "hello.txt").read_text()

    button(page, "Clean up").click()
    button(dialog, "Remove").click()
    expect(page.get_by_text("None now.")).to_be_visible()


def test_messages_queue_and_a_session_pauses_resumes_and_completes(scripted, repository, visit):
    server = scripted.serve()
    chat = scripted.start("SLOW 400 word", kind="chat")
    page = visit(server, f"/sessions/{chat}/")
    expect(page.locator(".flight-reply")).to_contain_text("word2")
    queue, box = page.locator("#queue li"), page.get_by_label("Message", exact=True)
    say(page, "SAY withdrawn")
    expect(box).to_be_empty()
    box.evaluate(PASTE_AN_IMAGE)
    expect(page.get_by_label("Remove shot.png")).to_be_visible()
    say(page, "ECHO")
    expect(queue).to_contain_text(["SAY withdrawn", "1 image"])
    screenshot(page, "queue")
    button(queue.first, "Withdraw").click()
    expect(queue).to_contain_text(["ECHO"])

    button(page, "Pause").click()
    expect(page.get_by_text("1 queued, held until you resume")).to_be_visible()
    button(page, "Resume").click()
    scripted.wait(chat, "idle")
    button(page, "Complete").click()
    expect(page.locator(".lifecycle b")).to_have_text(["Started", "Paused", "Resumed", "Completed"])
    messages = server.messages(chat)
    assert "withdrawn" not in str(messages)
    assert [each.get("images") for each in messages if each["role"] == "user"] == [None, 1]


def test_permissions_and_questions_are_answered_from_now(scripted, repository, visit):
    server = scripted.serve()
    task = scripted.start("Paint\nRUN touch painted\nASK red,green", permissions="ask")
    page = visit(server)
    expect(button(page, "Allow")).to_be_visible()
    screenshot(page, "now-needs-you")
    button(page, "Allow").click()
    button(page, "Answer").click()
    expect(page.get_by_role("radio", name="red")).to_be_checked()
    page.get_by_role("radio", name="green").check()
    screenshot(page, "question")
    page.locator("dialog .primary").click()
    finished = scripted.wait(task, "completed")
    assert git(finished["cwd"], "status", "--porcelain") == "?? painted"
    assert "green" in server.messages(task)[-1]["text"]


def test_a_waiting_task_and_a_crashed_agent_say_so(scripted, repository, visit):
    server = scripted.serve("[limits]\nworking_sessions = 1\n")
    first = scripted.start("SLOW 400")
    scripted.wait(first, "working")
    page = visit(server, f"/sessions/{scripted.start('CRASH')}/")
    expect(page.locator("#flight-status")).to_contain_text(re.compile("wait", re.I))
    scripted.act(first, "cancel")
    expect(page.locator(".lifecycle b")).to_have_text(["Started", "Failed"])
    expect(page.locator("#flight-stderr pre")).to_have_text("scripted crash")
    screenshot(page, "crashed")


def test_the_page_follows_a_child_but_never_leaves_typed_text(scripted, repository, visit):
    server = scripted.serve()
    root = scripted.start("SAY ready", kind="chat")
    page = visit(server, f"/sessions/{root}/")
    box, dialog = page.get_by_label("Message", exact=True), page.get_by_role("dialog")
    button(page, "Delegate").click()
    dialog.get_by_label("Task", exact=True).fill("Review it\nSAY reviewed")
    dialog.get_by_label("Stay open").check()
    screenshot(page, "delegate")
    button(dialog, "Delegate").click()
    expect(page.locator("#session")).to_have_attribute("data-parent-id", root)
    child = shown_session(page)

    say(page, "/session ls")
    expect(dialog.locator("tbody .mono")).to_have_text([root, child])
    screenshot(page, "session-ls")
    button(dialog, "Close").click()
    say(page, "/session back")
    page.wait_for_url(f"**/{root}/")
    expect(box).to_be_empty()
    say(page, f"/session switch {child[:10]}")
    page.wait_for_url(f"**/{child}/")

    box.fill("half a thou")
    scripted.act(child, "complete")
    expect(page.locator("#switch-offer")).to_contain_text("has ended")
    expect(box).to_have_value("half a thou")
    assert shown_session(page) == child
    page.get_by_role("link", name="Go there").click()
    page.wait_for_url(f"**/{root}/")
    say(page, "/session abort")
    assert scripted.wait(root, "aborted")["reason"] == "cancelled"


def test_a_page_returns_from_a_child_that_ends_at_once(scripted, repository, visit):
    server = scripted.serve()
    root = scripted.start("SAY ready", kind="chat")
    page = visit(server, f"/sessions/{root}/")
    expect(page.locator(".lifecycle")).to_be_visible()
    with page.expect_navigation():
        child = scripted.start("SAY done", parent_id=root)
    scripted.wait(child, "completed")
    page.wait_for_url(f"**/{root}/")


def test_auto_switch_survives_an_aborted_follow_request(scripted, repository, visit):
    server = scripted.serve()
    root = scripted.start("SAY ready", kind="chat")
    page = visit(server, f"/sessions/{root}/")
    page.context.route("**/follow/*", lambda route: route.fulfill(body="{"))
    with page.expect_response("**/follow/*"):
        child = scripted.start("SAY hi", parent_id=root, interactive=True)
    scripted.act(child, "complete")
    page.wait_for_url(f"**/{root}/")


def test_a_terminal_session_is_marked_guarded_and_ended(scripted, terminal_session, visit):
    (scripted.yard.bin / "claude-agent-acp").touch(0o755)  # a fork needs the agent
    transcript, process = terminal_session("Build the site", status="waiting")
    server = scripted.serve()
    page = visit(server)
    expect(page.get_by_text("Answer in its terminal")).to_be_visible()
    page.get_by_role("link", name="Build the site").click()
    dialog = page.get_by_role("dialog")

    say(page, "Go on")
    expect(dialog).to_contain_text(f"Process {process.pid} has this session open")
    expect(button(dialog, "Fork")).to_be_visible()
    expect(button(dialog, "Resume")).to_have_count(0)
    screenshot(page, "resume-refused")
    button(dialog, "Close").click()
    expect(page.get_by_label("Message", exact=True)).to_have_value("Go on")

    expect(button(page, "Cancel")).to_be_disabled()
    button(page, "End program").click()
    expect(dialog).to_contain_text(f"End process {process.pid}?")
    screenshot(page, "end-program")
    assert process.running
    button(dialog, "End program").click()
    expect(page.locator("#toasts")).to_contain_text("has exited")
    scripted.wait(transcript.id, "aborted")
