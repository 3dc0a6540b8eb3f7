"""Generate a Codex or OpenCode store with the session sizes of the Claude Code one."""

import json
import random
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.store import DAY, END_DAY, PROJECTS, SPAN_DAYS, planted_words, session_sizes
from benchmarks.store.calls import Json
from benchmarks.store.codex import CodexStore
from benchmarks.store.neutral import invent_session
from benchmarks.store.opencode import OpenCodeStore
from benchmarks.store.text import STEMS, Faker, zipf_table

STORES: dict[str, type[CodexStore | OpenCodeStore]] = {
    "codex": CodexStore,
    "opencode": OpenCodeStore,
}


def make_other_store(agent: str, home: Path, count: int, seed: int = 1) -> None:
    """Write the store and its manifest. Every planted word lies in a command's output."""
    rng = random.Random(seed)
    table = zipf_table(rng)
    sizes, planted = session_sizes(rng, count), planted_words(rng, count)
    first = datetime.combine(END_DAY, datetime.min.time(), UTC).timestamp() - SPAN_DAYS * DAY
    sessions: list[Json] = []
    needles: list[Json] = []
    with closing(STORES[agent](home)) as store:
        for number, size in enumerate(sizes):
            fake, words = Faker(f"{seed}/{number}", table), [w for _, w in planted.get(number, [])]
            start = int(1000 * (first + number * SPAN_DAYS * DAY / count))
            cwd = f"/home/dev/src/{rng.choice(PROJECTS)}"
            session = invent_session(fake, cwd, start, size, words)
            session_id, written = store.add_session(session, fake)
            totals = {**session.totals(), "bytes": written}
            sessions.append({"id": session_id, "title": session.title, "totals": totals})
            needles += [{"word": word, "session": session_id, "agent_id": None} for word in words]
    manifest = {
        "giant": None,
        "common_words": STEMS[:10],
        "needles": needles,
        "sessions": sessions,
    }
    (home / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
