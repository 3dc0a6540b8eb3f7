"""All that the runtime needs from the rest of Sessionyard. Tests pass fakes."""

from collections.abc import Callable
from dataclasses import dataclass

from agents_app.profiles.registry import Profile
from agents_app.runtime.agent import Agent, ToolServer
from agents_app.runtime.approvals import Approvals
from agents_app.runtime.recorder import Recorder
from agents_app.runtime.transcripts import TranscriptIndex
from sessions_app.journal.state import JournalState


@dataclass(frozen=True, kw_only=True)
class Ports:
    """The callbacks take a session's id. None of them may block."""

    transcripts: TranscriptIndex
    tools: ToolServer
    on_journal_write: Callable[[str], None]
    on_streamed_text: Callable[[str], None]
    on_idle: Callable[[str], None]  # a turn is over, and the agent waits for the next
    on_stopped: Callable[[str], None]  # the session has ended, is paused, or has no process
    make_agent: Callable[[Profile, JournalState, Recorder, Approvals, ToolServer], Agent] = Agent
