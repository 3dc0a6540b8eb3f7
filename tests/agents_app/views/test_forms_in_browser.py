"""The controls keep what the user chose, and act once."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import screenshot
from tests.support.repositories import commit_file, git
from tests.support.steering import button, say, shown_session
from tests.support.yard import until

pytestmark = pytest.mark.browser

REVIEWER = "[subagent_types.reviewer]\nworktree = true\ninteractive = false\nmax_turns = 4\n"


def choose_agent(page, agent):
    page.locator(f"[name=agent][value={agent}]").check()
    expect(page.locator(f"#agent-options [data-agent={agent}]")).to_be_attached()


def test_new_session_keeps_its_choices_through_another_agent_and_back(scripted, repository, visit):
    git(repository, "switch", "-qc", "release")
    commit_file(repository, "release.txt", "a")
    git(repository, "switch", "-q", "main")
    server = scripted.serve()
    page = visit(server, f"/new/?cwd={repository}&agent=claude-code")
    page.get_by_label("Prompt", exact=True).fill("RUN cp release.txt copied.txt")
    page.get_by_label("Base branch").select_option("release")
    page.get_by_role("radio", name="Allow everything").check()
    page.get_by_label("Mode", exact=True).select_option("plan")

    choose_agent(page, "scripted")
    expect(page.get_by_text("is not offered here")).to_be_visible()
    screenshot(page, "new-session-other-agent", full_page=True)
    page.get_by_role("link", name="History").click()
    page.wait_for_url("**/sessions/")
    page.go_back()

    expect(page.locator("#agent-options [data-agent=scripted]")).to_be_attached()
    expect(page.get_by_label("Base branch")).to_have_value("release")
    button(page, "Start").click()
    page.wait_for_url("**/sessions/*/")
    task = scripted.wait(shown_session(page), "completed")
    assert git(task["cwd"], "status", "--porcelain") == "?? copied.txt"


def test_start_waits_for_the_directorys_options(scripted, repository, visit):
    page = visit(scripted.serve(), "/new/?agent=scripted")
    page.get_by_label("Prompt", exact=True).fill("SAY hi")

    page.get_by_label("Directory", exact=True).fill(str(repository))
    page.keyboard.press("Enter")

    page.wait_for_url("**/sessions/*/")
    assert scripted.session(shown_session(page))["project_path"] == str(repository)


def test_a_completed_session_delegates_with_a_type_and_own_choices(scripted, repository, visit):
    server = scripted.serve(REVIEWER)
    parent = scripted.wait(scripted.start("SAY done"), "completed")
    page = visit(server, f"/sessions/{parent['id']}/")
    button(page, "Delegate").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Task", exact=True).fill("SAY reviewed")
    dialog.get_by_label("Stay open").check()

    dialog.get_by_label("Type", exact=True).select_option("reviewer")

    expect(dialog.get_by_label("Turn limit")).to_have_value("4")
    screenshot(page, "delegate-type")
    button(dialog, "Delegate").click()
    child = scripted.wait(scripted.child(parent["id"]), "idle")
    assert child["cwd"] != parent["cwd"]
    page.wait_for_url(f"**/sessions/{child['id']}/")


def test_a_second_image_is_added_to_the_first(scripted, visit):
    server = scripted.serve()
    chat = scripted.start("SAY ready", kind="chat")
    page = visit(server, f"/sessions/{chat}/")

    for name in ("first.png", "second.png"):
        image = {"name": name, "mimeType": "image/png", "buffer": name.encode()}
        page.get_by_label("Attach images").set_input_files(image)
    say(page, "ECHO")

    assert until(lambda: [m["images"] for m in server.messages(chat) if m.get("images")]) == [2]


def test_a_double_click_answers_one_request(scripted, visit):
    server = scripted.serve()
    task = scripted.start("RUN touch first\nRUN touch second", permissions="ask")
    page = visit(server, f"/sessions/{task}/")

    posts, allow = [], page.locator(".request .primary")
    page.on("request", lambda request: "/answer/" in request.url and posts.append(request.url))

    allow.evaluate("allow => { allow.click(); allow.click() }")
    expect(page.locator(".request")).to_contain_text("touch second")
    allow.dispatch_event("click", {"detail": 2})  # a slow double click reaches the next request
    page.evaluate("fetch('/api/index')")

    assert len(posts) == 1


def test_back_after_an_automatic_switch_stays(scripted, visit):
    server = scripted.serve()
    root = scripted.start("SAY ready", kind="chat")
    page = visit(server, f"/sessions/{root}/")
    page.reload()  # with its cookies set, so that Back takes the page from the cache
    expect(page.locator("body[data-connected]")).to_be_attached()
    child = scripted.start("SAY hi", parent_id=root, interactive=True)
    page.wait_for_url(f"**/{child}/")

    page.go_back()
    expect(page.locator("body[data-connected]")).to_be_attached()
    scripted.act(root, "messages", text="SAY still here")

    expect(page.locator(".reply").last).to_contain_text("still here")
    assert shown_session(page) == root
