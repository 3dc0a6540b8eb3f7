"""Seeded prose, code, logs and identifiers with the word frequencies of real ones."""

import math
import random
import string
import uuid

VOCABULARY_SIZE = 120_000
GLUE = """
    the the the a to to and and of in is it that for with this on not so we now when but then should
    can before after because
""".split()  # noqa: SIM905
STEMS = """
    self data name value error test file path result config user type request response id list item
    get set state key index count message session event model query cache token handler client
    server parse load save update create delete build check run start stop read write open close
    send format render view route schema field table row column order account payment invoice queue
    worker job task retry timeout limit offset buffer stream lock thread pool socket header body
    status code log debug trace metric span node tree graph edge parent child root filter sort merge
    split batch chunk page cursor hash sign verify encode decode migrate deploy fixture mock assert
    context option flag default version plugin hook
""".split()  # noqa: SIM905
CODE_LINES = (
    "def %s(%s, %s):",
    "class %s(%s):",
    "from %s.%s import %s",
    "    %s = %s(%s, %s)",
    "    %s = self.%s.%s(%s=%s)",
    "    if %s is not None and %s:",
    "    for %s in %s.%s():",
    '        %s["%s"] = %s',
    '        raise %s("%s %s %s")',
    "        return %s.%s(%s)",
    "    # %s %s %s %s %s",
    "",
)
LOG_LINES = (
    "tests/%s/test_%s.py::test_%s PASSED",
    "INFO %s.%s: %s %s %s=%s",
    "\x1b[33mWARNING\x1b[0m %s: %s %s %s",
    '  File "src/%s/%s.py", in %s',
    "src/%s/%s.py: %s = %s(%s)",
    " ✓ %s %s %s",
)
PATH_LINES = ("src/%s/%s.py", "tests/%s/test_%s.py", "web/%s/%s.ts")
COMMANDS = ("pytest -q tests/%s -k %s", "git log -S %s -- src/%s", "make %s TARGET=%s")


def zipf_table(rng: random.Random) -> list[str]:
    """Return words repeated in proportion to 1/rank: uniform picks are then Zipf."""
    words = dict.fromkeys(STEMS)
    while len(words) < VOCABULARY_SIZE:
        first, second, third = rng.choices(STEMS, k=3)
        forms = (
            f"{first}_{second}",
            f"{first}{second.title()}",
            f"{first.title()}{second.title()}{third.title()}",
            f"{first}_{second}_{third}",
            f"{first}{rng.randrange(1000)}",
            f"{rng.getrandbits(28):07x}",
        )
        words[rng.choices(forms, (8, 5, 2, 2, 1, 1))[0]] = None
    return [
        word for rank, word in enumerate(words, 1) for _ in range(round(VOCABULARY_SIZE / rank))
    ]


class Faker:
    """Seeded text and identifiers. Text is drawn afresh, never reused."""

    def __init__(self, seed: str, table: list[str]) -> None:
        self.rng = random.Random(seed)
        self.table = table

    def size(self, median: float, sigma: float, cap: int) -> int:
        return min(cap, 1 + int(self.rng.lognormvariate(math.log(median), sigma)))

    def fill(self, template: str) -> str:
        return template % tuple(self.rng.choices(self.table, k=template.count("%s")))

    def lines(self, templates: tuple[str, ...], count: int) -> str:
        return self.fill("\n".join(self.rng.choices(templates, k=count)))

    def sentence(self) -> str:
        count = self.rng.randint(3, 8)
        glue = self.rng.choices(GLUE, k=count)
        return self.fill(" %s ".join(glue).capitalize() + " %s.")

    def prose(self, median_sentences: int) -> str:
        return " ".join(self.sentence() for _ in range(self.size(median_sentences, 0.8, 60)))

    def report(self) -> str:
        bullets = self.lines(("- `%s`: %s the %s in %s",), self.rng.randint(2, 6))
        code = self.lines(CODE_LINES, self.rng.randint(3, 10))
        return f"{self.prose(2)}\n\n{bullets}\n\n```python\n{code}\n```\n\n{self.prose(1)}"

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def api_id(self, prefix: str) -> str:
        tail = self.rng.choices(string.ascii_letters + string.digits, k=22)
        return f"{prefix}_01{''.join(tail)}"
