"""The commits and pull requests that a command's output shows it to have made."""

import re
from typing import NamedTuple

# Sessionyard's own buttons leave a notice that starts with this.
OWN_ACTION = "In Sessionyard: "
_COMMITTING = re.compile(r"\bgit\b.*\b(?:commit|cherry-pick|revert)\b", re.DOTALL)
_OPENING = re.compile(r"\b(?:pr|mr) create\b|create_(?:pull|merge)_request")
_COMMIT_LINE = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,64})\] (.*)", re.MULTILINE)
_PULL_REQUEST = re.compile(r"https://[\w.:-]+/[\w./-]+/(?:pull|merge_requests)/\d+")


class PrintedCommit(NamedTuple):
    sha: str  # abbreviated
    subject: str


def commits_made(command: str, output: str) -> list[PrintedCommit]:
    if not (command.startswith(OWN_ACTION) or _COMMITTING.search(command[:4000])):
        return []
    return [PrintedCommit(*found) for found in _COMMIT_LINE.findall(output)]


def pull_requests_opened(command: str, output: str) -> list[str]:
    is_opening = command.startswith(OWN_ACTION) or _OPENING.search(command)
    return _PULL_REQUEST.findall(output)[:1] if is_opening else []
