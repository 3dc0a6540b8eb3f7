"""Find the session behind each iteration: by its id, or as a guess where Ralph caught none."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Max, QuerySet

from sessions_app import transcript
from sessions_app.core.entries import Kind
from sessions_app.core.text import one_line
from sessions_app.indexing.write.aggregate import load_aggregate
from sessions_app.models import Session
from sessions_app.ralph.lists import Iteration, RalphList

LONGEST_SILENCE_MS = 30 * 60_000  # between a session's last entry and the end of its iteration
CLOCK_SLACK_MS = 60_000
_IDS_PER_QUERY = 500
_MODEL_PLACEHOLDER = re.compile(r"\{\w+\}")


@dataclass
class Link:
    iteration: Iteration
    session: Session | None = None
    guessed: bool = False

    @property
    def last_reply(self) -> str:
        """What tells iterations apart, since they all have one prompt and so one title."""
        if self.session is None:
            return ""
        replies = transcript.rows(self.session).filter(kind=Kind.REPLY, abandoned=False)
        return "".join(one_line(each.entry.text) for each in transcript.load(replies.reverse()[:1]))


def link_sessions(ralph_list: RalphList) -> list[Link]:
    """A link for each of the list's entries, in its order."""
    links = [Link(iteration) for iteration in ralph_list.read()]
    _link_by_id([link for link in links if not link.iteration.has_placeholder_id])
    _guess(ralph_list, links)
    return links


def _link_by_id(links: list[Link]) -> None:
    for first in range(0, len(links), _IDS_PER_QUERY):
        batch = links[first : first + _IDS_PER_QUERY]
        named = Session.objects.listed().filter(
            native_id__in=[link.iteration.session_id for link in batch]
        )
        sessions = {(session.agent, session.native_id): session for session in named}
        for link in batch:
            link.session = sessions.get((link.iteration.agent, link.iteration.session_id))


def _guess(ralph_list: RalphList, links: list[Link]) -> None:
    """Pair off the closest in time first, so that no session serves two iterations."""
    unlinked = [link for link in links if link.iteration.has_placeholder_id]
    ends = [ended for link in unlinked if (ended := link.iteration.ended_at)]
    if not ends:
        return
    named = [link.session for link in links if link.session]
    taken = {session.id for session in named}
    prompts: dict[int | str, str] = {}
    candidates = _candidates(ralph_list, named).filter(
        updated_at__gte=min(ends) - LONGEST_SILENCE_MS, started_at__lte=max(ends) + CLOCK_SLACK_MS
    )
    pairs = _close_in_time(unlinked, list(candidates))
    for _, link, session in sorted(pairs, key=lambda pair: pair[0]):
        if link.session or session.id in taken:
            continue
        # A loop sends one prompt again and again, so it is loaded once.
        prompt_key = load_aggregate(session).store.prompt_key or session.id
        if prompt_key not in prompts:
            prompts[prompt_key] = _first_prompt(session)
        if _fills_in(link.iteration.prompt or "", prompts[prompt_key]):
            link.session, link.guessed = session, True
            taken.add(session.id)


def _candidates(ralph_list: RalphList, named: list[Session]) -> QuerySet[Session]:
    """Root sessions that ran in the list's directory, or where the sessions it names ran."""
    main = Session.objects.listed().filter(parent=None).exclude(kind="subagent")
    directories = {str(ralph_list.directory), *(session.cwd for session in named)}
    nearby = main.filter(cwd__in=directories)
    return nearby if ralph_list.lies_in_project or nearby.exists() else main


def _close_in_time(
    links: list[Link], sessions: list[Session]
) -> Iterator[tuple[tuple[bool, int], Link, Session]]:
    """Each possible pair of iteration and session, with a score: the lowest fits best."""
    for link in links:
        ended = link.iteration.ended_at
        if ended is None:
            continue
        earliest, latest = ended - LONGEST_SILENCE_MS, ended + CLOCK_SLACK_MS
        for session in sessions:
            overlaps = session.started_at <= latest and session.updated_at >= earliest
            if overlaps and session.agent == link.iteration.agent:
                active = _last_activity(session, latest)
                if active >= earliest:
                    yield (session.started_at > ended, abs(ended - active)), link, session


def _last_activity(session: Session, before: int) -> int:
    """A session that was resumed after the loop is judged by what it had done until then."""
    if session.updated_at <= before:
        return session.updated_at
    until_then = transcript.rows(session).filter(time__lte=before)
    return until_then.aggregate(last=Max("time"))["last"] or session.started_at


def _first_prompt(session: Session) -> str:
    first = transcript.load(transcript.rows(session).filter(kind=Kind.PROMPT)[:1])
    return first[0].entry.text if first else ""


def _fills_in(template: str, prompt: str) -> bool:
    """Whether the prompt is Ralph's template, with anything in place of {smart} and the like."""
    opening, *pieces = _MODEL_PLACEHOLDER.split(_plain(template))
    rest = _plain(prompt)
    if not pieces or not rest.startswith(opening):
        return bool(rest) and rest == opening
    rest = rest.removeprefix(opening)
    for piece in pieces[:-1]:
        if piece not in rest:
            return False
        rest = rest[rest.index(piece) + len(piece) :]
    return rest.endswith(pieces[-1])


def _plain(prompt: str) -> str:
    """An agent's command line may quote and escape the prompt that it is given."""
    return " ".join(prompt.replace('"', "").replace("\\", "").split())
