from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import screenshot, serious_violations
from tests.support.repositories import commit_file, git, write
from tests.support.steering import button
from tests.support.yard import until

CODE = "".join(
    f'def step_{n}(order):\n    return order.total * {n}  # "cents"\n\n' for n in range(30)
)
PHONE = {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark"}


def test_a_review_is_written_survives_reloads_and_is_sent(scripted, repository, visit):
    commit_file(repository, "shop/billing/steps.py", CODE)
    scripted.serve(f'[projects."{repository}"]\ncheck = "echo 1 failed; false"')
    prompt = "RUN sed -i 's/total \\* 15/net_total * 15/' shop/billing/steps.py\nWRITE README.md Hi"
    task = scripted.wait(scripted.start(prompt), "completed")
    page = visit(scripted.server, f"/sessions/{task['id']}/changes/")
    expect(page.locator("[data-check=failed]")).to_be_visible()
    steps = page.locator('[data-path="shop/billing/steps.py"]')
    steps.get_by_label("Show the previous 20 lines").click()
    expect(steps.locator('[data-place="new:24"]')).to_be_visible()

    steps.get_by_label("Comment on line 47").click()
    page.get_by_label("Comment", exact=True).fill("Why <net>?")
    page.reload()
    expect(page.get_by_label("Comment", exact=True)).to_have_value("Why <net>?")
    write(Path(task["cwd"]), "later.txt")
    expect(page.locator(".review-file")).to_have_count(3)
    button(page, "Save").click()
    expect(page.locator(".comment [data-text]")).to_have_text("Why <net>?")
    page.locator('[data-path="README.md"]').get_by_label("Viewed").check()
    expect(page.locator("#viewed-count")).to_have_text("1 of 3 viewed")
    screenshot(page, "review")
    assert serious_violations(page) == []

    page.get_by_role("link", name="Split").click()
    expect(page.locator(".split .comment [data-text]")).to_have_text("Why <net>?")
    expect(page.locator('[data-path="README.md"]').get_by_label("Viewed")).to_be_checked()
    button(page, "Edit").click()
    page.get_by_label("Comment", exact=True).fill("Use the gross total")
    button(page, "Save").click()
    expect(page.locator(".comment [data-text]")).to_have_text("Use the gross total")
    screenshot(page, "review-split")
    phone = visit(scripted.server, f"/sessions/{task['id']}/changes/", **PHONE)
    expect(phone.locator(".comment")).to_be_visible()
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    screenshot(phone, "review-phone", full_page=True)

    page.click("#send-review")
    button(page.get_by_role("dialog"), "Send").click()
    expect(page.locator(".comment.sent")).to_be_visible()
    assert "steps.py:47`" in until(lambda: scripted.texts(task["id"], "prompt")[1:])[0]


def test_only_files_near_the_screen_are_loaded(scripted, repository, visit):
    task = scripted.start("RUN for n in $(seq 100 599); do seq 9 > file$n.txt; done")
    scripted.wait(task, "completed")
    page = visit(scripted.server, f"/sessions/{task}/changes/")
    expect(page.locator('[data-path="file100.txt"] ins')).to_have_count(9)

    page.get_by_role("link", name="file599.txt").click()

    expect(page.locator('[data-path="file599.txt"] ins').first).to_be_in_viewport()
    assert page.locator(".file-diff").count() < 40


def test_one_of_several_attempts_is_kept_and_the_rest_cleaned_up(scripted, repository, visit):
    page = visit(
        scripted.serve(f'[projects."{repository}"]\ncheck = "true"'),
        f"/new/?cwd={repository}&agent=scripted",
    )
    page.get_by_label("Prompt", exact=True).fill(
        "Name it\nRUN basename $PWD > name.txt\nSAY I **named** it"
    )
    page.get_by_role("checkbox", name="minimal").check()
    page.get_by_role("radio", name="Allow everything").check()
    screenshot(page, "new-attempts", full_page=True)
    button(page, "Start").click()
    expect(page.locator(".attempt [data-check=passed]")).to_have_count(2)
    expect(page.locator(".attempt ins")).to_have_count(2)
    screenshot(page, "attempts")
    assert serious_violations(page) == []
    kept, other = scripted.server.sessions()

    page.click(f"#keep-{kept['id']}")
    button(page.get_by_role("dialog"), "Merge").click()
    button(page, "Clean up the rest").click()
    expect(page.get_by_role("dialog")).to_contain_text("name.txt")
    screenshot(page, "attempts-clean-up")
    button(page, "Remove them").click()

    expect(page.locator("#left-over")).to_have_count(0)
    assert git(repository, "show", "main:name.txt") == Path(kept["cwd"]).name
    assert not Path(other["cwd"]).exists()


def test_a_limited_task_is_continued_with_an_edited_brief(scripted, repository, visit):
    first = scripted.start("Count the pears\nFAIL 429 Rate limit reached. Try again in 2 hours")
    scripted.wait(first, "aborted")
    page = visit(scripted.server, f"/sessions/{first}/")
    page.click("#schedule")
    expect(page.locator("#usage-limit")).to_contain_text("It resumes at")
    screenshot(page, "usage-limit")

    page.click("#continue-after-limit")
    text = page.locator("[name=brief]")
    text.fill(text.input_value().replace("pears", "plums"))
    screenshot(page, "continue")
    page.get_by_label("What should it do next?").fill("ECHO")
    button(page, "Continue").click()

    expect(page.locator("#continued-from")).to_have_attribute("href", f"/sessions/{first}/")
    expect(page.locator(".transcript")).to_contain_text("Count the plums")
    page.click("#continued-from")
    expect(page.get_by_role("link", name="Continued with minimal")).to_be_visible()
    expect(page.locator("#usage-limit")).to_have_count(0)
