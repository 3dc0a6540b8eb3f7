"""Write a Ralph list, and the Claude Code sessions that its loop would leave."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.claude_store import Transcript

PROMPT = "Take the top item from the plan and build it."
NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def at(minutes):
    return NOON + timedelta(minutes=minutes)


def iteration(number, session_id=None, ended=1, **fields):
    """`ended` is in minutes after noon."""
    return {
        "iteration": number,
        "sessionId": session_id or f"unknown-{number}",
        "startedAt": at(ended).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "mode": "build",
        "prompt": PROMPT,
        "agent": "claude-code",
    } | fields


def write_list(project, *iterations, name=".ralphctl/ralph-sessions.json"):
    path = project / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"sessions": iterations}, indent=2))
    return path


def worked(yard, project, started=0, prompt=PROMPT, **options):
    """A session of a few seconds, `started` minutes after noon."""
    session = Transcript(yard.home, project, start=at(started), **options)
    return session.prompt(prompt).bash("pytest", "ok").reply("Built it.")
