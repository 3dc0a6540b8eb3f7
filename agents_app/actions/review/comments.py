"""Comments on lines: saved one by one, and sent to the agent as one message."""

import asyncio
import secrets
from collections.abc import Sequence
from pathlib import Path

from agents_app.actions import index_client, service
from agents_app.actions.review import looks, notes
from agents_app.actions.review.notes import Comment
from agents_app.actions.review.subject import Subject
from agents_app.background import run_shielded
from agents_app.inputs import MAX_COMMENTS, CommentInput, MessageInput, ReviewInput
from agents_app.worktrees.contents import ABSENT
from sessions_app.core import clock
from sessions_app.core.errors import Conflict, NotFound, UserError
from sessions_app.core.text import counted
from sessions_app.models import Session

_KEPT_SENT = 200
_QUOTED_CHARACTERS = 300
_sending: set[Path] = set()  # so that two clicks do not send the same comments twice


def add(subject: Subject, wanted: CommentInput, quote: str | None = None) -> None:
    """`quote` is the line as the page showed it. The agent may have changed the file since."""
    comment = _new_comment(subject, wanted, quote)
    with notes.editing(subject.folder) as own:
        if len(own.unsent) >= MAX_COMMENTS:
            raise Conflict(f"{MAX_COMMENTS} comments are waiting already. Send them first.")
        own.comments.append(comment)


def change(subject: Subject, comment_id: str, text: str) -> None:
    """Replace the text of an unsent comment. Without a text, delete the comment."""
    with notes.editing(subject.folder) as own:
        comment = next((each for each in own.comments if each.id == comment_id), None)
        if comment is None:
            raise NotFound("That comment was deleted.")
        if not text:
            own.comments.remove(comment)
        elif comment.sent_at:
            raise Conflict("That comment was sent already. Write a new one.")
        else:
            comment.text = text


def current_line(comment: Comment, lines: Sequence[str]) -> int | None:
    """The nearest line that still has the text that was commented on."""
    matches = (number for number, line in enumerate(lines, 1) if line == comment.quote)
    return min(matches, key=lambda number: abs(number - comment.line), default=None)


async def send(session: Session, request: ReviewInput) -> Session:
    """Return the session that got them. Saved comments stay unsent if it refuses the message."""
    return await run_shielded(_send(session, request))


async def _send(session: Session, request: ReviewInput) -> Session:
    subject = await index_client.read_slowly(lambda: Subject(session))
    if subject.folder in _sending and request.comments is None:
        raise Conflict("The comments are being sent already.")
    _sending.add(subject.folder)
    try:
        comments, text = await index_client.read_slowly(lambda: _compose(subject, request))
        message = MessageInput(text=text, force=request.force)
        receiver = await service.send_message(subject.session, message)
        await asyncio.to_thread(_mark_sent, subject, comments)
    finally:
        _sending.discard(subject.folder)
    return receiver


def _compose(subject: Subject, request: ReviewInput) -> tuple[list[Comment], str]:
    if request.comments is None:
        comments = subject.notes.unsent
    else:
        comments = [_new_comment(subject, each) for each in request.comments]
    if not (comments or request.text.strip()):
        raise UserError("There are no comments to send.")
    looks.record(subject, reviewed=True)  # before the agent can change anything
    parts = [request.text.strip()]
    if comments:
        parts.insert(
            0, f"I reviewed the changes. Please address {counted(len(comments), 'comment')}."
        )
        if Path(subject.session.cwd) != subject.top:
            parts.append(f"Paths are relative to {subject.top}.")
    for comment in sorted(comments, key=lambda each: (each.path, each.line)):
        parts.append(_describe(subject, comment))
    return comments, "\n\n".join(filter(None, parts))


def _describe(subject: Subject, comment: Comment) -> str:
    line, remark = None, " (a removed line, by its old number)"
    if comment.side == "new":
        line = current_line(comment, subject.new(comment.path).lines)
        remark = "" if line else " (the line has changed since)"
    quote = comment.quote.strip()[:_QUOTED_CHARACTERS]
    quoted = f"\n> {quote}" if quote else ""
    return f"`{comment.path}:{line or comment.line}`{remark}{quoted}\n\n{comment.text}"


def _mark_sent(subject: Subject, comments: list[Comment]) -> None:
    for comment in comments:
        comment.sent_at = clock.now()
    with notes.editing(subject.folder) as own:
        # One that was edited on the way stays unsent.
        sent_texts = {(each.id, each.text) for each in comments}
        unsent = [each for each in own.unsent if (each.id, each.text) not in sent_texts]
        for each in unsent:
            if any(each.id == sent_id for sent_id, _ in sent_texts):
                each.id = secrets.token_hex(6)
        earlier = [each for each in own.comments if each.sent_at]
        own.comments = [*(earlier + comments)[-_KEPT_SENT:], *unsent]


def _new_comment(subject: Subject, wanted: CommentInput, quote: str | None = None) -> Comment:
    path, side = wanted.path, wanted.side
    subject.require_file(path)
    if quote is None:
        side = "old" if subject.version_of(path) == ABSENT else side
        content = subject.new(path) if side == "new" else subject.old(path)
        if content.data is None or content.is_binary:
            raise UserError(f"{path} is binary or too large, so it has no lines to comment on.")
        if wanted.line > len(content.lines):
            length = counted(len(content.lines), "line")
            raise UserError(f"{path} has {length}, so there is no line {wanted.line}.")
        quote = content.lines[wanted.line - 1]
    return Comment(
        id=secrets.token_hex(6),
        path=path,
        side=side,
        line=wanted.line,
        quote=quote,
        text=wanted.text.strip(),
    )
