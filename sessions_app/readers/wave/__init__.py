"""wave-agent: whole JSON files under ~/.wave/sessions, and JSONL under ~/.wave/projects."""

from sessions_app.readers.wave.reader import WaveReader

__all__ = ["WaveReader"]
