"""Post a session's summary on a pull request."""

import hashlib
import os
import re
from pathlib import Path

from agents_app.worktrees.publish import MAX_BODY_CHARACTERS
from sessions_app.bundles.lazy_export import summary_markdown
from sessions_app.core.errors import Conflict, UserError
from sessions_app.core.programs import output, run
from sessions_app.models import Session
from sessions_app.search.commits import products_of

_TARGET = re.compile(r"\w[^\s\x00]{0,500}")  # an address, a number or a branch, and never an option


def likely_target(session: Session) -> str:
    opened = products_of(session).pull_requests
    return opened[-1].name if opened else session.branch or ""


def comment_text(session: Session) -> str:
    return summary_markdown(session)[:MAX_BODY_CHARACTERS]


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def attach(session: Session, target: str, shown: str) -> str:
    """`shown` is the fingerprint of the preview. Returns the comment's address."""
    if not _TARGET.fullmatch(target):
        raise UserError("Name the pull request by its address, its number or its branch.")
    text = comment_text(session)
    if fingerprint(text) != shown:
        raise Conflict("The summary has changed since it was shown, so nothing was posted.")
    # An imported session names its own directory, so that is not used.
    places = (session.cwd, session.project_path) if session.held_in in ("local", "archive") else ()
    directory = next(filter(os.path.isdir, places), Path.home())
    return output(run(directory, "gh", "pr", "comment", target, "--body-file=-", stdin=text))
