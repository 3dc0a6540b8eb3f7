"""A task's Changes page and side panel."""

import hashlib
from collections.abc import Callable
from functools import cached_property

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from agents_app.actions.workspaces import owner_of, why_in_use, worktree_of
from agents_app.config import load_agents_config
from agents_app.inputs import ChangesInput
from agents_app.views.control_state import ControlState
from agents_app.views.forms import ChangesForm
from agents_app.views.htmx import done
from agents_app.worktrees import publish, remotes
from agents_app.worktrees.branches import local_base
from agents_app.worktrees.changes import Changes, review
from agents_app.worktrees.config import config_of
from agents_app.worktrees.losses import Losses
from agents_app.worktrees.planning import public_title
from sessions_app.bundles.lazy_export import summary_markdown
from sessions_app.core.errors import Conflict, UserError
from sessions_app.http import require_safe_or_post
from sessions_app.queries import find_session


class TaskReview:
    """A session's worktree, as its page and the API see it."""

    def __init__(self, reference: str, *, patches: bool = False) -> None:
        self.session = owner_of(find_session(reference))
        self.worktree = worktree_of(self.session)
        self._copied = config_of(self.worktree.repository, load_agents_config().projects).copy_files
        self._patches = patches

    @cached_property
    def title(self) -> str:
        return public_title(self.session.title)

    @cached_property
    def changes(self) -> Changes:
        return review(self.worktree, self._copied, patches=self._patches)

    @cached_property
    def target(self) -> str:
        return local_base(self.worktree) or self.worktree.base

    @cached_property
    def losses(self) -> Losses:
        return Losses(self.worktree)

    @cached_property
    def commit_message(self) -> str:
        operation = self.changes.operation
        return (operation and operation.message) or self.title

    @cached_property
    def unpushed_base_commits(self) -> list[str]:
        tip = self.changes.source_tip
        return remotes.unpushed_base_commits(self.worktree, tip) if tip else []

    @cached_property
    def version(self) -> str:
        """Changes whenever the page would."""
        changes, session = self.changes, self.session
        shown = (
            (changes.confirmation, changes.other_branches, changes.nested_repositories),
            (changes.file_count, changes.added, changes.removed, changes.pull_request),
            (self.why_not, session.title, session.status, session.activity),
        )
        return hashlib.sha256(repr(shown).encode()).hexdigest()[:16]

    @cached_property
    def summary(self) -> str:
        return summary_markdown(self.session)

    @cached_property
    def why_not(self) -> dict[str, str]:
        gone = not (self.changes.present or self.changes.source)
        return {
            "commit": publish.why_not_commit(self.worktree, self.changes),
            "abort": publish.why_not_abort(self.changes),
            "merge": publish.why_not_merge(self.worktree, self.changes),
            "pull_request": publish.why_not_publish(self.worktree, self.changes),
            "clean_up": "The worktree was removed." if gone else why_in_use(self.worktree),
        }

    def commit(self, wanted: ChangesInput) -> str:
        message = wanted.message.strip() or self.commit_message
        return publish.commit(self.worktree, message, self._copied, wanted.confirm)

    def abort(self, wanted: ChangesInput) -> str:
        return publish.abort(self.worktree, self._copied, wanted.confirm)

    def merge(self, wanted: ChangesInput) -> str:
        return publish.merge(self.worktree, self._copied, wanted.confirm)

    def pull_request(self, wanted: ChangesInput) -> str:
        title = wanted.title.strip() or self.title
        return publish.publish(self.worktree, title, self.summary, self._copied, wanted.confirm)

    def clean_up(self, wanted: ChangesInput) -> str:
        if reason := why_in_use(self.worktree):
            raise Conflict(reason)
        return publish.clean_up(self.worktree, wanted.confirm)


Action = Callable[[TaskReview, ChangesInput], str]
ACTIONS: dict[str, Action] = {
    "commit": TaskReview.commit,
    "abort": TaskReview.abort,
    "merge": TaskReview.merge,
    "pull-request": TaskReview.pull_request,
    "clean-up": TaskReview.clean_up,
}


@require_safe
def page(request: HttpRequest, reference: str) -> HttpResponse:
    """An open page asks again with the `version` that it has, and mostly gets a 204."""
    if "version" in request.GET and request.GET["version"] == TaskReview(reference).version:
        return HttpResponse(status=204)
    task = TaskReview(reference, patches=True)
    return render(request, "agents/changes.html", {"task": task, "session": task.session})


@require_safe
def panel(request: HttpRequest, reference: str) -> HttpResponse:
    session = find_session(reference)
    context: dict[str, object] = {"session": session}
    if ControlState(session).has_worktree:
        try:
            context["changes"] = TaskReview(reference).changes
        except UserError as failure:
            context["problem"] = str(failure)
    return render(request, "agents/panel_sections.html", context)


@require_safe_or_post
def act(request: HttpRequest, reference: str, action: str) -> HttpResponse:
    task = TaskReview(reference)
    if request.method == "POST":
        return done(ACTIONS[action](task, ChangesForm.read(request).as_input()), published=True)
    return render(request, f"agents/dialogs/{action}.html", {"task": task})
