"""An invented session in no agent's format, for the stores that have no subagents."""

from collections import Counter
from dataclasses import dataclass, field

from benchmarks.store.text import CODE_LINES, COMMANDS, LOG_LINES, Faker

_RECORD_BYTES = 1400  # about what Codex and OpenCode write around one model call
_CONTEXT_LIMIT = 165_000  # tokens


@dataclass
class Step:
    """One model call: a reply, then perhaps a command. A prompt may come before it."""

    prompt: str
    reply: str
    command: str
    output: str
    input_tokens: int
    cached_tokens: int
    output_tokens: int


@dataclass
class NeutralSession:
    cwd: str
    title: str  # also its first prompt
    start: int  # in milliseconds; each step takes a second
    steps: list[Step] = field(default_factory=list)

    def totals(self) -> Counter[str]:
        return Counter(
            input_tokens=sum(step.input_tokens for step in self.steps),
            cache_read_input_tokens=sum(step.cached_tokens for step in self.steps),
            output_tokens=sum(step.output_tokens for step in self.steps),
        )


def invent_session(
    fake: Faker, cwd: str, start: int, size: int, planted_words: list[str]
) -> NeutralSession:
    """Both formats hold each output twice, so it counts twice towards `size`."""
    session = NeutralSession(cwd, fake.fill("Fix %s in %s and %s"), start)
    prompt, cached, words = session.title, 0, list(planted_words)
    while True:
        is_last = size <= 0 and not words
        ends_turn = is_last or fake.rng.random() < 0.12
        command, output = ("", "") if ends_turn else _command(fake)
        if command and words:
            output += f"\n# {words.pop()}\n"
        reply = fake.report() if ends_turn else fake.prose(1)
        fresh, written = 10 + len(prompt + output) // 4, 10 + len(reply + command) // 4
        session.steps.append(Step(prompt, reply, command, output, fresh, cached, written))
        if is_last:
            return session
        size -= _RECORD_BYTES + len(prompt + reply + command) + 2 * len(output)
        cached = (cached + fresh + written) % _CONTEXT_LIMIT
        prompt = fake.prose(2) if ends_turn else ""


def _command(fake: Faker) -> tuple[str, str]:
    if fake.rng.random() < 0.5:
        return fake.fill("cat src/%s/%s.py"), fake.lines(CODE_LINES, fake.size(80, 1.0, 2000))
    return fake.lines(COMMANDS, 1), fake.lines(LOG_LINES, fake.size(12, 1.4, 450))
