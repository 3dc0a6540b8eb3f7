import json

from playwright.sync_api import expect

from tests.support.agent_env import write
from tests.support.browser import screenshot
from tests.support.scripted import COMMAND


def test_a_repository_is_trusted_and_permissions_are_changed_on_the_page(scripted, visit):
    program = scripted.yard.bin / "claude-agent-acp"  # the name gives it Claude Code's rules
    write(program, f"#!/bin/sh\nexec {' '.join(COMMAND)}\n")
    program.chmod(0o755)
    write(scripted.project / ".mcp.json", {"mcpServers": {"db": {"command": "./serve-db"}}})
    scripted.serve(f"[agents.work]\ncommand = {json.dumps([str(program)])}")
    chat = scripted.start("SAY hello", agent="work", kind="chat", permissions="ask")
    scripted.request(chat)
    assert scripted.act(chat, "cancel")["pending_permissions"] == []
    scripted.act(chat, "resume")

    page = visit(scripted.server, f"/sessions/{chat}/")
    expect(page.locator(".request")).to_contain_text("./serve-db")
    screenshot(page, "trust-request")
    page.get_by_role("button", name="Trust these files").click()
    scripted.wait(chat, "idle")
    assert scripted.texts(chat) == ["hello"]

    page.locator("#permissions").get_by_role("button", name="Change").click()
    page.get_by_label("Allow everything").check()
    page.get_by_label("Ask again whether to trust").check()
    screenshot(page, "permissions-dialog")
    page.get_by_role("button", name="Save").click()

    expect(page.locator("#permissions")).to_contain_text("Allow everything")
    scripted.act(chat, "messages", text="SAY again")
    assert "trust" in scripted.request(chat)["title"]
