"""Reading the fields of ACP messages."""

import pytest

from agents_app.acp import choices, requests
from agents_app.acp.tool_calls import text_of


def test_config_options_supersede_modes():
    opened = {
        "modes": {"currentModeId": "old", "availableModes": [{"id": "old", "name": "Old"}]},
        "configOptions": [
            {"id": "fast", "category": "mode", "type": "boolean", "currentValue": False},
            {
                "id": "style",
                "category": "mode",
                "currentValue": "new",
                "options": [{"group": "all", "options": [{"value": "new", "name": "New"}]}],
            },
        ],
    }
    assert choices.modes(opened).request("s", "new") == (
        "session/set_config_option",
        {"sessionId": "s", "configId": "style", "value": "new"},
    )


def test_a_form_keeps_its_defaults():
    fields = {"sure": {"type": "boolean", "default": False}, "name": {"type": "string"}}
    request = requests.form_request({"message": "Well?", "requestedSchema": {"properties": fields}})
    assert [each.default for each in request.questions] == [["false"], []]


def test_an_elicitation_that_is_not_a_form_is_refused():
    with pytest.raises(ValueError, match="only forms"):
        requests.form_request({"mode": "url", "message": "Log in", "url": "https://example.test"})


def test_an_embedded_resource_gives_its_text():
    assert text_of({"type": "resource", "resource": {"uri": "file:///a", "text": "hi"}}) == "hi"
