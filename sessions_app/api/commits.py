"""Commits, and the sessions behind them."""

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from sessions_app.api.schemas import Output, SessionOut
from sessions_app.core.entries import Json
from sessions_app.core.errors import NotFound, UserError
from sessions_app.queries import find_session
from sessions_app.search import commits
from sessions_app.serializers import sessions_json

router = Router(tags=["commits"])


class CommitSessionOut(SessionOut):
    made_commit: bool = Field(description="Otherwise it wrote some of the commit's lines")


class CommitOut(Output):
    sessions: list[CommitSessionOut]


class MadeCommitOut(Output):
    sha: str = Field(description="Abbreviated, as git printed it")
    subject: str
    url: str = Field(description="Of the entry that made it")


class ProductsOut(Output):
    commits: list[MadeCommitOut]
    pull_requests: list[str]


@router.get("/commits/{sha}", response=CommitOut)
def get_commit(request: HttpRequest, sha: str) -> Json:
    if not commits.HASH.fullmatch(sha):
        raise UserError("A commit's hash has 7 to 64 hexadecimal digits.")
    found = commits.sessions_of(sha)
    if found is None:
        raise NotFound(f"No transcript and no known repository has the commit {sha}.")
    described = zip(sessions_json(each.session for each in found), found, strict=True)
    return {"sessions": [fields | {"made_commit": each.made_it} for fields, each in described]}


@router.get("/sessions/{reference}/commits", response=ProductsOut)
def list_commits(request: HttpRequest, reference: str) -> Json:
    """Those of the session and its subagents."""
    made, opened = commits.products_of(find_session(reference))
    return {
        "commits": [{"sha": sha, "subject": subject, "url": url} for sha, subject, url in made],
        "pull_requests": [each.name for each in opened],
    }
