"""Text that Sessionyard sends to an agent under the user's role, and how to recognise it.

There are three kinds: a request to continue, a subagent's report, and background that is quoted
before a prompt. None of them is shown as a prompt or used as a title.
"""

import re
from typing import NamedTuple

CONTINUE_PROMPT = "Your last turn was stopped before it was finished. Go on from where you were."
CONTINUE_WITHOUT_SUBAGENTS_PROMPT = "Your subagents were stopped. Go on from where you were."
_CONTEXT_MARKER = (
    "> [Background from Sessionyard. It is not your task; the task follows the quotation.]"
)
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
    return text.startswith((CONTINUE_PROMPT, CONTINUE_WITHOUT_SUBAGENTS_PROMPT)) or bool(
        _REPORT.match(text)
    )


def quote_context(context: str, prompt: str) -> str:
    """Put background before a prompt, in a form that `split_quoted_context` can separate again."""
    if not context:
        return prompt
    quoted = "".join(f"> {line}\n" for line in context.splitlines())
    return f"{_CONTEXT_MARKER}\n{quoted}\n{prompt}"


def split_quoted_context(text: str) -> tuple[str, str]:
    """The background, still quoted, and the prompt. Most texts have no background."""
    if not text.startswith(_CONTEXT_MARKER):
        return "", text
    context, _, prompt = text.partition("\n\n")
    return context, prompt
