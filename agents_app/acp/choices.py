"""The modes and models of an open session. Config options supersede the older ways."""

from dataclasses import dataclass, field

from sessions_app.core.entries import Json


@dataclass(frozen=True)
class Choice:
    labels: dict[str, str] = field(default_factory=dict)
    current: str = ""
    method: str = ""
    params: Json = field(default_factory=dict)
    value_name: str = ""

    def request(self, session_id: str, value: str) -> tuple[str, Json]:
        return self.method, {"sessionId": session_id, **self.params, self.value_name: value}


def modes(opened: Json) -> Choice:
    if option := _config_option(opened, "mode"):
        return option
    if offered := opened.get("modes"):
        labels = {str(mode["id"]): str(mode["name"]) for mode in offered["availableModes"]}
        return Choice(labels, offered["currentModeId"], "session/set_mode", {}, "modeId")
    return Choice()


def reported_mode(update: Json) -> str:
    """The mode that a `session/update` says the session is in now; empty if it names none."""
    if update["sessionUpdate"] == "current_mode_update":
        return str(update["currentModeId"])
    return str(modes(update).current) if update["sessionUpdate"] == "config_option_update" else ""


def models(opened: Json) -> Choice:
    if option := _config_option(opened, "model"):
        return option
    if offered := opened.get("models"):
        labels = {str(each["modelId"]): str(each["name"]) for each in offered["availableModels"]}
        return Choice(labels, offered["currentModelId"], "session/set_model", {}, "modelId")
    return Choice()


def _config_option(opened: Json, category: str) -> Choice | None:
    for option in opened.get("configOptions") or []:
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
