"""Where the real agents differ: questions, second writers, forks, logins, models and errors."""

import json
import re

import pytest

from tests.support.agent_env import update_json
from tests.support.scripted import each_of
from tests.support.yard import until


@each_of("claude-code")
def test_claudes_question_is_answered_through_the_api(real):
    options = [{"label": name, "description": name} for name in ("Red", "Green")]
    question = {"question": "Colour?", "header": "Pick", "options": options, "multiSelect": False}
    root = real.start(f"CALL AskUserQuestion {json.dumps({'questions': [question]})}")

    name = real.request(root)["questions"][0]["name"]
    real.choose(root, "allow_once", answers={name: "Green"})

    real.wait(root, "completed")
    assert "Green" in real.texts(root, "result")[-1]


@each_of("claude-code", "codex")
def test_a_session_that_a_terminal_has_open_is_not_resumed_but_can_be_forked(real, real_agents):
    real.serve()
    real_agents.start_cli(real.agent, "SAY damson\nSLOW 400")
    [session] = until(
        lambda: [s for s in real.server.sessions() if s["evidence"].startswith("process ")],
        60,
    )

    assert "fork" in real.act(session["id"], "resume", 409, force=True)["error"]
    fork = real.act(session["id"], "fork", text="RECALL")["id"]

    assert real.wait(fork, "completed")["parent_id"] is None
    assert "SAY damson" in real.texts(fork)[-1]


@each_of("opencode")
def test_a_suspected_writer_needs_force_and_a_fork_does_not(real, real_agents):
    real.serve()
    real_agents.start_cli(real.agent, "SAY damson\nSLOW 400")
    [session] = until(lambda: [s for s in real.server.sessions() if s["status"] == "active"], 60)

    assert "force" in real.act(session["id"], "resume", 409)["error"]
    fork = real.act(session["id"], "fork", text="RECALL")["id"]

    real.wait(fork, "completed")
    assert "SAY damson" in real.texts(fork)[-1]


@each_of("claude-code", "gemini-cli")
def test_a_missing_login_says_what_to_run(real):
    del real.yard.env["ANTHROPIC_API_KEY"], real.yard.env["GEMINI_API_KEY"]

    session = real.wait(real.start("SAY hi"), "aborted")

    assert "To log in, run `" in session["evidence"]


@pytest.mark.parametrize(
    ("real", "model"),
    [("codex", "gpt-6.1-sol"), ("gemini-cli", "gemini-3.8-flash")],  # two ways to offer models
    indirect=["real"],
)
def test_one_of_the_agents_own_models_can_be_chosen(real, model):
    unknown = real.wait(real.start("SAY hi", model="no-such-model"), "aborted")
    assert model in unknown["evidence"]

    assert real.wait(real.start("SAY hi", model=model), "completed")["model"] == model


@each_of("opencode", "gemini-cli")
def test_a_provider_error_is_explained_once_the_retries_end(real):
    # Gemini CLI ignores the header that makes OpenCode retry at once.
    update_json(real.yard.home / ".gemini/settings.json", {"general": {"maxAttempts": 1}})
    causes = {429: "is limiting requests", 500: "had an internal error"}
    tasks = {status: real.start(f"FAIL {status} 1") for status in causes}

    for status, task in tasks.items():
        evidence = real.wait(task, "aborted", timeout=90)["evidence"]
        page = real.server.http.get(f"/sessions/{task}/").text
        assert (
            evidence == f"The model's provider {causes[status]} (HTTP {status}): scripted failure"
        )
        assert 'id="retry"' in page
        assert not re.search(r'id="flight-stderr"\s+open', page)
