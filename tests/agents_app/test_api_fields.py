import pytest


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("", {"agent": "scripted", "prompt": "hi", "max_turns": 10**30}, "max_turns"),
        ("", {"agent": "scripted", "prompt": "hi", "max_time_minutes": 1e300}, "max_time_minutes"),
        ("", {"agent": "scripted", "prompt": "hi", "permission": "ask"}, "'permission'"),
        ("/{id}/fork", {"agent": "minimal"}, "'agent'"),
        ("/{id}/pause", {"text": "hi"}, "'text'"),
        ("/{id}/cancel", {"text": "hi"}, "'text'"),
    ],
)
def test_a_field_that_would_have_no_effect_is_refused_by_name(driver, path, body, named):
    task = driver.start("SAY hi") if path else ""

    assert named in driver.post(path.format(id=task), 400, **body)["error"]
    assert len(driver.server.sessions()) == bool(task)
