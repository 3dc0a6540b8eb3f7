"""The modes and models of an open session. Config options supersede the legacy fields."""

from dataclasses import dataclass, field

from sessions_app.core.entries import Json


@dataclass(frozen=True)
class Choice:
    """A setting's possible values, with the ACP request that selects one."""

    labels: dict[str, str] = field(default_factory=dict)
    current: str = ""
    method: str = ""
    params: Json = field(default_factory=dict)
    value_name: str = ""

    def request(self, session_id: str, value: str) -> tuple[str, Json]:
        return self.method, {"sessionId": session_id, **self.params, self.value_name: value}


def modes(response: Json) -> Choice:
    if option := _config_option(response, "mode"):
        return option
    if legacy := response.get("modes"):
        labels = {str(mode["id"]): str(mode["name"]) for mode in legacy["availableModes"]}
        return Choice(labels, legacy["currentModeId"], "session/set_mode", {}, "modeId")
    return Choice()


def reported_mode(update: Json) -> str:
    """The mode that a `session/update` says the session is in now; empty if it names none."""
    if update["sessionUpdate"] == "current_mode_update":
        return str(update["currentModeId"])
    return str(modes(update).current) if update["sessionUpdate"] == "config_option_update" else ""


def models(response: Json) -> Choice:
    if option := _config_option(response, "model"):
        return option
    if legacy := response.get("models"):
        labels = {str(each["modelId"]): str(each["name"]) for each in legacy["availableModels"]}
        return Choice(labels, legacy["currentModelId"], "session/set_model", {}, "modelId")
    return Choice()


def _config_option(response: Json, category: str) -> Choice | None:
    for option in response.get("configOptions") or []:
        if option.get("category") == category and "options" in option:  # a switch has none
            values = [value for each in option["options"] for value in each.get("options", [each])]
            return Choice(
                {str(value["value"]): str(value["name"]) for value in values},
                option["currentValue"],
                "session/set_config_option",
                {"configId": option["id"]},
                "value",
            )
    return None
