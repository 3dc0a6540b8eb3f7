"""What a user does with the controls, for browser tests."""

import re


def start_from_form(page, agent, cwd, prompt, *choices):
    """Fill in New session, and return the id of the session whose page opens."""
    page.get_by_role("link", name="New session").first.click()
    page.get_by_label("Prompt", exact=True).fill(prompt)
    with page.expect_response(lambda response: "/new/directory/?cwd=%2F" in response.url):
        page.get_by_label("Directory", exact=True).fill(str(cwd))
    page.locator(f"[name=agent][value={agent}]").check()
    page.locator(f"#agent-options [data-agent={agent}]").wait_for()
    for choice in choices:
        page.get_by_role("radio", name=re.compile(f"^{choice}")).check()
    page.get_by_role("button", name="Start").click()
    page.wait_for_url("**/sessions/*/")
    return shown_session(page)


def shown_session(page):
    return page.locator("#session").get_attribute("data-session-id")


def say(page, text):
    box = page.get_by_label("Message", exact=True)
    box.fill(text)
    box.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
