"""All that the runtime needs from the rest of Sessionyard. Tests pass fakes."""

from collections.abc import Callable
from dataclasses import dataclass

from agents_app.agent import Agent
from agents_app.approvals import Approvals
from agents_app.profiles import Profile
from agents_app.recorder import Recorder
from agents_app.transcripts import TranscriptIndex
from sessions_app.stores.journal.state import State


@dataclass(frozen=True, kw_only=True)
class Ports:
    """The callbacks take a session's id. None of them may block."""

    transcripts: TranscriptIndex
    on_journal_write: Callable[[str], None]
    on_streamed_text: Callable[[str], None]
    on_idle: Callable[[str], None]  # a turn is over, and the agent waits for the next
    on_stopped: Callable[[str], None]  # the session has ended, is paused, or has no process
    make_agent: Callable[[Profile, State, Recorder, Approvals], Agent] = Agent
