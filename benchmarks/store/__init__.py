"""Generate a Claude Code store whose true totals are known, and a manifest.json that lists them.

The same arguments give the same bytes on one Python version.
"""

import json
import math
import random
import re
import string
from collections import Counter
from datetime import UTC, date, datetime
from pathlib import Path
from statistics import NormalDist

from benchmarks.store.calls import Json
from benchmarks.store.conversation import Conversation
from benchmarks.store.text import STEMS, Faker, zipf_table
from benchmarks.store.transcript import Session

MEAN_SESSION_BYTES = 400_000  # subagents included
SIZE_SIGMA = 1.4  # of the log-normal size distribution
MAX_SESSION_BYTES = 40_000_000
DAY = 86_400
SPAN_DAYS = 90
END_DAY = date(2026, 12, 25)
NEEDLES_PER_KIND = 5
NEEDLE_KINDS = (
    "user_text",
    "assistant_text",
    "thinking",
    "tool_input",
    "bash_output_deep",
    "read_output_deep",
    "subagent_text",
    "subagent_tool_output",
)
MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-5-20251101")
PROJECTS = """
    shop-api billing web_app infra docs.site mobile auth-service etl search design-system cli
    scheduler analytics gateway notebooks sdk admin mailer firmware dotfiles
""".split()  # noqa: SIM905


def write_session(
    fake: Faker, home: Path, end: float, size: int, needles: list[tuple[str, str]], giant: bool
) -> Session:
    """Write a session of about `size` bytes. A giant has them all in its root file."""
    rng = fake.rng
    project = rng.choices(PROJECTS, [1 / rank for rank in range(1, len(PROJECTS) + 1)])[0]
    cwd, session_id = f"/home/dev/src/{project}", fake.uuid()
    folder = home / ".claude" / "projects" / re.sub(r"[^A-Za-z0-9]", "-", cwd)
    branch = rng.choice(("main", fake.fill("feature/%s"), fake.fill("fix/%s")))
    session = Session(fake, session_id, cwd, branch, folder / f"{session_id}.jsonl")

    latest_start = end - 7200 - size / 200  # leaves time for the session to finish
    start = rng.uniform(min(end - SPAN_DAYS * DAY, latest_start), latest_start)
    root = Conversation(session, start, rng.choice(MODELS))
    root.prompt(fake.prose(2))
    title = fake.fill(rng.choice(("Fix %s in %s", "Add %s to %s", "Refactor %s and %s")))
    root.write({"type": "ai-title", "aiTitle": title, "sessionId": session_id})
    while True:
        root.work(size, fake.size(6, 0.9, 80), 0 if giant else 0.025)
        if needles and session.counts["bytes"] >= size / 2:
            for needle in needles:
                root.plant(*needle)
            needles = []
        root.say(fake.report())
        if session.counts["bytes"] >= size:
            break
        root.prompt(fake.prose(2))
    root.close()
    return session


def session_sizes(rng: random.Random, count: int) -> list[int]:
    """Evenly spaced log-normal quantiles, so that the mean does not depend on luck."""
    normal = NormalDist(0, SIZE_SIGMA)
    shape = [math.exp(normal.inv_cdf((i + 0.5) / count)) for i in range(count)]
    scale = MEAN_SESSION_BYTES * count / sum(shape)
    rng.shuffle(shape)
    return [min(MAX_SESSION_BYTES, int(value * scale)) for value in shape]


def planted_words(rng: random.Random, count: int) -> dict[int, list[tuple[str, str]]]:
    """Words found nowhere else, each with its kind, by the number of the session to hold it."""
    planted: dict[int, list[tuple[str, str]]] = {}
    for kind in NEEDLE_KINDS * NEEDLES_PER_KIND:
        word = "zq" + "".join(rng.choices(string.ascii_lowercase, k=12))
        planted.setdefault(rng.randrange(count), []).append((kind, word))
    return planted


def make_store(
    home: Path, count: int, seed: int = 1, giant_mb: int = 0, end_day: date = END_DAY
) -> Json:
    """Write the store and its manifest, and return the manifest."""
    rng = random.Random(seed)
    table = zipf_table(rng)
    end = datetime.combine(end_day, datetime.min.time(), UTC).timestamp()
    sizes, planted = session_sizes(rng, count), planted_words(rng, count)
    if giant_mb:
        sizes.append(giant_mb * 1_000_000)

    sessions = [
        write_session(Faker(f"{seed}/{i}", table), home, end, size, planted.get(i, []), i == count)
        for i, size in enumerate(sizes)
    ]
    totals = Counter(sessions=len(sessions), projects=len({s.cwd for s in sessions}))
    for session in sessions:
        totals.update(session.counts)
    manifest = {
        "seed": seed,
        "end": end_day.isoformat(),
        "totals": dict(totals),
        "giant": sessions[-1].id if giant_mb else None,
        "common_words": STEMS[:10],
        "needles": [needle for session in sessions for needle in session.needles],
        "sessions": [
            {
                "id": session.id,
                "cwd": session.cwd,
                "path": session.path.relative_to(home).as_posix(),
                "totals": dict(session.counts),
                "subagents": session.subagents,
            }
            for session in sessions
        ],
    }
    (home / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
    return manifest
