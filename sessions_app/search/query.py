"""Parse what the user typed. Any text within the limits is a valid query."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta

from django.utils import timezone

from sessions_app.core.entries import Kind
from sessions_app.core.errors import UserError
from sessions_app.core.text import camel_parts, spaced

MAX_QUERY_LENGTH = 2000
MAX_REPEATS = 50  # of one word: the index walks all its occurrences for each
PLACES = {
    "prompts": (Kind.PROMPT,),
    "replies": (Kind.REPLY,),
    "thinking": (Kind.THINKING,),
    "commands": (Kind.CALL,),
    "output": (Kind.RESULT,),
    "tools": (Kind.CALL, Kind.RESULT),
    "prose": (Kind.PROMPT, Kind.REPLY, Kind.THINKING),
}
_PLACE_ALIASES = {
    "prompt": "prompts", "user": "prompts", "reply": "replies", "answer": "replies",
    "answers": "replies", "assistant": "replies", "command": "commands", "input": "commands",
    "tool": "tools", "outputs": "output", "result": "output", "results": "output",
}  # fmt: skip
_PIECE = re.compile(
    r"(?:(?P<filter>agent|project|in|file|after|before|regex|contains):(?=\S))?"
    r'(?:"(?P<quoted>[^"]*)"?|(?P<bare>\S+))',
    re.IGNORECASE,
)
# Combining marks stay with their letter, as they do for SQLite's tokenizer.
_TOKEN = re.compile(r"(?:[^\W_][\u0300-\u036f]*)+")
_SHORTEST_PREFIX = 3  # for the word being typed; a shorter one would match half the index


@dataclass(frozen=True)
class Phrase:
    tokens: tuple[str, ...]
    prefix: bool

    def expression(self) -> str:
        """A camelCase word also matches as a run of parts of a longer name."""
        forms = [" ".join(self.tokens)]
        if len(self.tokens) == 1 and len(parts := camel_parts(self.tokens[0])) > 1:
            forms.append(" ".join(parts))
        ending = " *" if self.prefix else ""
        return "(" + " OR ".join(f'"{form}"{ending}' for form in forms) + ")"


@dataclass
class Query:
    text: str
    words: list[str] = field(default_factory=list)  # as typed, without the filters
    filters: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # what was left out, and why
    phrases: list[Phrase] = field(default_factory=list)
    kinds: tuple[Kind, ...] = ()
    after: int | None = None
    before: int | None = None
    # Limits that no text can set or widen.
    project_path: str | None = None
    without_session: int | None = None

    @property
    def has_pattern(self) -> bool:
        return bool(self.filters.get("regex") or self.filters.get("contains"))

    @property
    def has_terms(self) -> bool:
        return bool(self.phrases or self.has_pattern)

    @property
    def is_plain_language(self) -> bool:
        """Quotes, prefixes, paths, identifiers and `in:` ask for exact words."""
        is_exact = self.kinds or re.search(r'(?<!\S)"', self.text) or not self.words
        return not (
            is_exact or any(re.search(r"[*_/]|\w\.\w|[a-z]\d|\d[a-z]", w) for w in self.words)
        )

    def expression(self) -> str:
        return " AND ".join(phrase.expression() for phrase in self.phrases)

    def verbatim(self) -> "Query | None":
        """Several words as one phrase, which is how a pasted error should be found."""
        if len(self.phrases) < 2 or any(phrase.prefix for phrase in self.phrases[:-1]):
            return None
        tokens = tuple(token for phrase in self.phrases for token in phrase.tokens)
        return replace(self, phrases=[Phrase(tokens, self.phrases[-1].prefix)])


def parse(text: str) -> Query:
    text = text.encode(errors="replace").decode().replace("\0", " ")
    if len(text) > MAX_QUERY_LENGTH:
        raise UserError(
            f"A search can have at most {MAX_QUERY_LENGTH:,} characters; this has {len(text):,}."
        )
    query = Query(text)
    pieces = list(_PIECE.finditer(query.text))
    last_word = next((piece for piece in reversed(pieces) if not piece["filter"]), None)
    for piece in pieces:
        value = piece["bare"] or piece["quoted"]
        if piece["filter"]:
            _add_filter(query, piece["filter"].lower(), value)
        elif tokens := tuple(_TOKEN.findall(spaced(value))):
            unfinished = piece is last_word and bool(piece["bare"]) and value[-1].isalnum()
            long_enough = len(tokens[-1]) >= _SHORTEST_PREFIX or len(tokens) > 1
            query.words.append(value)
            query.phrases.append(
                Phrase(tokens, value.endswith("*") or (unfinished and long_enough))
            )
    if last_word and not query.phrases:
        query.problems.append(
            "Search goes by letters and digits, and this has none. Try contains:TEXT."
        )
    _refuse_repeats(query)
    return query


def phrase_query(
    text: str, kinds: tuple[Kind, ...], *, prefix: bool = False, project_path: str | None = None
) -> Query:
    tokens = tuple(_TOKEN.findall(spaced(text)))
    phrases = [Phrase(tokens, prefix)] if tokens else []
    return Query(text, phrases=phrases, kinds=kinds, project_path=project_path)


def _refuse_repeats(query: Query) -> None:
    tokens = (token for phrase in query.phrases for token in phrase.tokens)
    words = Counter(
        re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", part.casefold()))
        for token in tokens
        for part in camel_parts(token)
    )
    for word, times in words.most_common(1):
        if times > MAX_REPEATS:
            raise UserError(
                f"A search can repeat a word at most {MAX_REPEATS} times; "
                f"this has {word!r} {times} times."
            )


def _add_filter(query: Query, name: str, value: str) -> None:
    if name == "in":
        places = [_PLACE_ALIASES.get(place, place) for place in value.lower().split(",")]
        if not set(places) <= set(PLACES):
            query.problems.append(f"in:{value} was left out; the choices are {', '.join(PLACES)}.")
            return
        query.kinds += tuple(kind for place in places for kind in PLACES[place])
    elif name in ("regex", "contains") and query.has_pattern:
        query.problems.append(f"{name}:{value} was left out; a search takes one pattern.")
        return
    elif name in ("after", "before"):
        moment = parse_moment(value)
        if moment is None:
            query.problems.append(f"{name}:{value} was left out; give 2026-12-01, today or 7d.")
            return
        setattr(query, name, moment)
    query.filters[name] = value


def parse_moment(value: str) -> int | None:
    """The start of a day in the user's zone, or the given time."""
    days_ago = {"today": 0, "yesterday": 1}.get(value.lower())
    if span := re.fullmatch(r"([0-9]{1,4})([dw])", value):
        days_ago = int(span[1]) * (7 if span[2] == "w" else 1)
    try:
        if days_ago is None:
            moment = datetime.fromisoformat(value)
        else:
            day: date = timezone.localdate() - timedelta(days=days_ago)
            moment = datetime.combine(day, time.min)
        return round((moment if moment.tzinfo else timezone.make_aware(moment)).timestamp() * 1000)
    except (ValueError, OverflowError):
        return None
