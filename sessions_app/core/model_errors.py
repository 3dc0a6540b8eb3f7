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
    message = _message(error if _JSON_MESSAGE.search(error) else error[status.end() :])
    return f"{explanation}: {message}" if message else explanation


def describe_retry(error: str) -> str:
    """Describe a retry of a failed request, with its attempt number and cause."""
    error = error[:_SCANNED_CHARACTERS]
    attempt = _ATTEMPT.search(error)
    count = f" (attempt {' of '.join(filter(None, attempt.groups()))})" if attempt else ""
    message = _message(error)
    cause = explain(error) or f"The request to the model failed{message and ': '}{message}"
    return f"Retrying{count}. {cause}"


def _message(error: str) -> str:
    """The provider's own words: the innermost JSON message, or else the first line."""
    if messages := _JSON_MESSAGE.findall(error):
        line: str = messages[-1]
    else:
        line = _ATTEMPT.sub("", re.split(r"[{\n]", error)[0])
    return line.strip(" :,.()[]")[:_MESSAGE_CHARACTERS]
