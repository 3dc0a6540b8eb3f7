import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sessions_app.bundles.export import checks, markup
from sessions_app.bundles.export.exporter import Export
from sessions_app.bundles.lazy_export import summary_markdown
from sessions_app.queries import find_session
from tests.support.bundles import START
from tests.support.claude_store import Transcript

HOSTILE = (
    "<script>alert(1)</script> ![x](http://example.invalid/x.png) [y](javascript:alert(1))\n"
    "## Verification\n```\n</pre><img src=x>\n\x1b[2J`<b>` <a hx-get=/x>"
)
render = MarkdownIt("commonmark").enable("table").render


def tags(markdown):
    return set(re.findall(r"<(\w+)", render(markdown)))


def test_the_summary_says_what_a_reviewer_wants(shop):
    summary = summary_markdown(find_session(shop.id))

    assert "> Round prices in the checkout to €0.05" in summary
    assert "> Prices now round to five cents." in summary
    assert "- `notes.txt` +2 -0, new or rewritten\n- `pay.py` +2 -1\n" in summary
    assert "- `pytest -q` → exit 1\n- `pytest -q` → ended without an error\n" in summary
    assert re.search(r"^- \*\*Find rounding\*\*.*\n  - \*\*Read pay\*\*", summary, re.MULTILINE)
    assert "| With subagents | 100 | 1,000 | 200 | 50 | $0.00" in summary
    assert "edited after" not in summary


def test_a_long_title_is_cut_at_the_end_of_a_sentence(yard, indexed):
    sentence = "Fix the callers, e.g. pay.py"
    session = Transcript(yard.home).prompt(f"{sentence}. {'Then go on. ' * 9}")
    indexed()

    assert summary_markdown(find_session(session.id)).startswith(f"# {sentence}\n")


def test_the_summary_states_what_is_not_recorded(yard, indexed):
    session = Transcript(yard.home, start=START, model="nobody-prices-this").prompt("Fix it")
    session.bash("cat pytest.ini").reply("All tests pass.")
    indexed()

    summary = summary_markdown(find_session(session.id))

    assert "Nothing was verified" in summary
    assert "| unpriced |" in summary
    assert "commit" not in summary


@pytest.mark.parametrize(
    ("command", "output", "result"),
    [
        ("pytest | tail", "1 failed", "ended without an error, which is the result of the line's"),
        ("pytest", "Command running in background with ID: b1", "left running"),
        ("pytest > log &", "", "left running"),
    ],
)
def test_a_missing_exit_code_is_not_reported_as_passed(yard, indexed, command, output, result):
    session = Transcript(yard.home, start=START).prompt("Fix it").bash(command, output)
    indexed()

    assert f"`{command}` → {result}" in summary_markdown(find_session(session.id))


def test_a_stale_or_piped_check_is_flagged_and_the_commit_is_named(yard, indexed):
    session = Transcript(yard.home, start=START).prompt("Fix it")
    session.bash("npm test 2>&1 | tail -5", "", exit_code=2).edit("a.js", "a", "b")
    session.bash("git commit -am Fix", "[main 1a2b3c4] Fix\n 1 file changed").reply("Done.")
    indexed()

    summary = summary_markdown(find_session(session.id))

    assert "exit 2, which is the result of the line's last command" in summary
    assert "Files were edited after the last of these." in summary
    assert "Head commit: `1a2b3c4`" in summary


@pytest.mark.parametrize(
    "command",
    [
        "cd api && .venv/bin/python -m pytest -x tests/",
        "CI=1 timeout 60 npm run test:unit",
        "uv run --frozen ruff check .",
        "bash -lc 'cargo clippy --all-targets'",
        "./gradlew :app:build test",
        "make -j4 lint",
        "(cd web; npx tsc --noEmit)",
        "python manage.py test shop",
        "go test ./...",
    ],
)
def test_test_and_lint_commands_are_recognised(command):
    assert checks.is_check(command)


@pytest.mark.parametrize(
    "command",
    [
        "pip install pytest",
        "npm install --save-dev test",
        "grep -rn pytest .",
        'git commit -m "fix; pytest passes"',
        "cat > run.sh <<'EOF'\npytest\nEOF",
        "pytest --version",
        "ruff format .",
        "test -f setup.py",
    ],
)
def test_mentioning_a_test_tool_does_not_count_as_running_it(command):
    assert not checks.is_check(command)


def test_markup_in_any_field_stays_text_in_the_summary_and_the_markdown(yard, indexed):
    session = Transcript(yard.home, start=START, branch=HOSTILE, model=HOSTILE)
    session.prompt(HOSTILE).title(HOSTILE).create(HOSTILE, HOSTILE).prompt(HOSTILE)
    session.bash(f"pytest {HOSTILE}", HOSTILE).call(HOSTILE, {HOSTILE: HOSTILE}).result(HOSTILE)
    child = session.subagent(HOSTILE, HOSTILE, HOSTILE).reply(HOSTILE)
    session.hand_back(child, HOSTILE).reply(HOSTILE, thinking=HOSTILE)
    indexed()

    summary = summary_markdown(find_session(session.id))
    document = b"".join(Export(find_session(session.id)).markdown()).decode()

    for markdown in (summary, document):
        assert not tags(markdown) & {"script", "img", "a", "b"}
        assert "&lt;script&gt;alert(1)" in render(markdown)
        assert "\x1b" not in markdown
    assert render(summary).count("<h2>Verification</h2>") == 1


PIECES = [
    *("`", "``", "```", "~~~", "\\", "|", "\n", "\r", " ", "    ", "- ", "> ", "1. ", "*", "a"),
    *("<img src=x>", "![a](b)", "[a]: /b", "[a]", "]", "(b)", "\n|-|\n", "\x1b[0m", "<", "!"),
]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_mixture_of_markdown_lets_markup_through(text):
    blocks = (markup.quote(text), markup.prose(text), markup.fenced(text))
    lines = (f"- x {markup.inline(text)} y", f"- {markup.code(text)}")
    for markdown in (*blocks, *lines):
        assert not tags(f"{markdown}\n\n{markdown}\n") & {"img", "a"}
        assert render(f"{markdown}\n\n## After").endswith("<h2>After</h2>\n")
