"""A list's iterations, grouped into the runs of the loop that made them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from django.urls import reverse

from sessions_app.core.errors import NotFound, UserError
from sessions_app.models import Session
from sessions_app.ralph.lists import Iteration, RalphList, visible_lists
from sessions_app.ralph.matching import Link, link_sessions


@dataclass
class Run:
    ralph_list: RalphList
    number: int  # from 1, in the list's order
    links: list[Link] = field(default_factory=list)

    @property
    def url(self) -> str:
        return reverse("ralph-run", args=[self.ralph_list.id, self.number])

    @property
    def first(self) -> Iteration:
        return self.links[0].iteration

    @property
    def ended_at(self) -> int | None:
        return self.links[-1].iteration.ended_at

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(link.iteration.agent for link in self.links))

    @property
    def modes(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (link.iteration.mode for link in self.links))))

    @property
    def guessed_count(self) -> int:
        return sum(link.guessed for link in self.links)

    @property
    def unlinked_count(self) -> int:
        return sum(link.session is None for link in self.links)


@dataclass(frozen=True)
class Overview:
    """A list with its runs, or with the reason why it cannot be read."""

    ralph_list: RalphList
    runs: list[Run]
    error: str = ""

    @property
    def ended_at(self) -> int:
        return max((run.ended_at or 0 for run in self.runs), default=0)


@dataclass(frozen=True)
class RunPosition:
    """The iteration that a session made, between its neighbours."""

    run: Run
    link: Link
    before: Link | None
    after: Link | None


def known_lists() -> list[RalphList]:
    places = Session.objects.filter(visible=True).values_list("cwd", "project_path").distinct()
    return visible_lists(sorted({directory for pair in places for directory in pair}))


def find_list(list_id: str) -> RalphList:
    for ralph_list in known_lists():
        if ralph_list.id == list_id:
            return ralph_list
    raise NotFound("This Ralph list is no longer there")


def run_starts(iterations: Iterable[Iteration]) -> list[int]:
    """Where each run begins. The list keeps growing, while each run counts from 1 again."""
    numbers = [iteration.number for iteration in iterations]
    return [at for at, number in enumerate(numbers) if at == 0 or number <= numbers[at - 1]]


def runs_of(ralph_list: RalphList) -> list[Run]:
    links = link_sessions(ralph_list)
    starts = run_starts(link.iteration for link in links)
    spans = zip(starts, [*starts[1:], len(links)], strict=False)
    return [
        Run(ralph_list, number, links[start:stop]) for number, (start, stop) in enumerate(spans, 1)
    ]


def find_run(list_id: str, number: int) -> Run:
    for run in runs_of(find_list(list_id)):
        if run.number == number:
            return run
    raise NotFound(f"This Ralph list has no run {number}")


def overview(ralph_list: RalphList) -> Overview:
    try:
        return Overview(ralph_list, runs_of(ralph_list))
    except UserError as refusal:
        return Overview(ralph_list, [], str(refusal))


def position_in_run(session: Session) -> RunPosition | None:
    if session.parent_id:
        return None
    for ralph_list in visible_lists([session.cwd, session.project_path]):
        for run in overview(ralph_list).runs:
            padded = [None, *run.links, None]
            for at, link in enumerate(run.links):
                if link.session == session:
                    return RunPosition(run, link, before=padded[at], after=padded[at + 2])
    return None
