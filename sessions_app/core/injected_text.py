"""Messages that Sessionyard itself sends to an agent, and how to recognise them in its store.

Agents store them under the user's role. They are shown as notices, never as prompts or titles.
"""

import re
from typing import NamedTuple

GO_ON = "Your last turn was stopped before it was finished. Go on from where you were."
GO_ON_WITHOUT_SUBAGENTS = "Your subagents were stopped. Go on from where you were."
_REPORT = re.compile(
    r'The subagent "((?s:.{0,200}?))" \(session ([0-9a-f]{20})\) ((?:has completed|was|failed).*)'
)


class SubagentReport(NamedTuple):
    title: str
    session_id: str
    summary: str  # its first line, such as "was cancelled, and has no result."
    body: str

    @property
    def is_result(self) -> bool:
        return self.summary.startswith("has completed")


def subagent_name(title: str, session_id: str) -> str:
    """How every report about a subagent begins."""
    return f'The subagent "{title}" (session {session_id})'


def parse_report(text: str) -> SubagentReport | None:
    found = _REPORT.match(text)
    return found and SubagentReport(found[1], found[2], found[3], text[found.end() :].strip())


def is_injected(text: str) -> bool:
    return text.startswith((GO_ON, GO_ON_WITHOUT_SUBAGENTS)) or bool(_REPORT.match(text))


MARKER = "> [Background from Sessionyard. It is not your task; the task follows the quotation.]"


def quote_context(context: str, prompt: str) -> str:
    if not context:
        return prompt
    quoted = "".join(f"> {line}\n" for line in context.splitlines())
    return f"{MARKER}\n{quoted}\n{prompt}"


def split_quoted_context(text: str) -> tuple[str, str]:
    """The background, still quoted, and the prompt. Most texts have no background."""
    if not text.startswith(MARKER):
        return "", text
    context, _, prompt = text.partition("\n\n")
    return context, prompt
