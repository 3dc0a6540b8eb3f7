"""Plain words for a failed request to a model, which agents report as JSON or stack traces."""

import re

_SCANNED_CHARACTERS = 2000
_MESSAGE_CHARACTERS = 300
_CAUSES = {
    429: "The model's provider is limiting requests",
    500: "The model's provider had an internal error",
    502: "The model's provider cannot be reached",
    503: "The model's provider is unavailable",
    504: "The model's provider did not answer in time",
    529: "The model's provider is overloaded",
}
_STATUS = re.compile(
    rf"(?:^|\b(?:error|status|statuscode|code|http)\W{{1,4}})({'|'.join(map(str, _CAUSES))})\b",
    re.IGNORECASE,
)
_JSON_MESSAGE = re.compile(r'\\*"message\\*":\s*\\*"([^"\\{]+)')
_ATTEMPT = re.compile(r"\b(?:retry|attempt|reconnecting\.*) (\d+)(?:(?: of |/)(\d+))?", re.I)


def explain(error: str) -> str:
    """Restate a rate limit or a provider's failure in one sentence. Empty for any other error."""
    error = error[:_SCANNED_CHARACTERS]
    status = _STATUS.search(error)
    if status is None:
        return ""
    explanation = f"{_CAUSES[int(status[1])]} (HTTP {status[1]})"
    if messages := _JSON_MESSAGE.findall(error):
        message = messages[-1]
    else:
        message = re.split(r"[{\n]", error[status.end() :])[0]
    message = _ATTEMPT.split(message)[0].strip(" :,.(")[:_MESSAGE_CHARACTERS]
    return f"{explanation}: {message}" if message else explanation


def describe_retry(error: str) -> str:
    """What an agent is doing that goes on after this error. Empty unless `explain` knows it."""
    explanation = explain(error)
    attempt = _ATTEMPT.search(error[:_SCANNED_CHARACTERS])
    if not (explanation and attempt):
        return explanation and f"Retrying. {explanation}"
    return f"Retrying (attempt {' of '.join(filter(None, attempt.groups()))}). {explanation}"
