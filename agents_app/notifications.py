"""Tell the user, with no page open, that a session needs them, has failed or has finished."""

import asyncio
import html
import logging
import shutil
import sys
from typing import NamedTuple

from agents_app.background import spawn
from agents_app.config import NotificationEvent, last_valid_config
from sessions_app.core import config, programs
from sessions_app.core.status import Activity, Reason, Status
from sessions_app.core.text import printable
from sessions_app.links import session_url
from sessions_app.models import Session
from sessions_app.readers.registry import agent_label

logger = logging.getLogger(__name__)
SETTLE_SECONDS = 1.0  # what is answered or goes on sooner is not worth a notification
_TIMEOUT_SECONDS = 10
_HEADLINES = {"needs_you": "needs you", "failed": "failed", "finished": "finished"}
_APPLE_SCRIPT = "on run {title, body}\ndisplay notification body with title title\nend run"


class Notification(NamedTuple):
    title: str
    body: str
    url: str


def event_of(before: Session, session: Session) -> NotificationEvent | None:
    """A subagent's end is its parent's news, and what the user stopped is no news at all."""
    if session.needs_you or (session.reason == Reason.MAX_COST and not session.parent_id):
        return "needs_you"
    if session.parent_id or not before.is_busy:
        return None
    if session.status == Status.ABORTED:
        return None if session.reason in (Reason.CANCELLED, Reason.INTERRUPTED) else "failed"
    if session.driven and session.driven.get("problem") and not session.is_busy:
        return "failed"
    is_done = session.status == Status.COMPLETED or session.activity == Activity.IDLE
    return "finished" if is_done else None


class Notifier:
    def __init__(self, base_url: str) -> None:
        self._base_url = base_url
        self._due: dict[str, tuple[NotificationEvent, asyncio.TimerHandle]] = {}

    def on_status_change(self, before: Session, session: Session) -> None:
        event = event_of(before, session)
        if waiting := self._due.pop(session.id, None):
            waiting[1].cancel()
            if not (session.is_busy or before.is_busy) and session.reason != Reason.CANCELLED:
                event = waiting[0]  # a task goes idle, and then completes
        if event in last_valid_config().notifications.events and not config.in_demo():
            assert event
            loop = asyncio.get_running_loop()
            self._due[session.id] = (
                event,
                loop.call_later(SETTLE_SECONDS, self._fire, event, session),
            )

    def _fire(self, event: NotificationEvent, session: Session) -> None:
        del self._due[session.id]
        spawn(asyncio.to_thread(self._send, event, session))

    def _send(self, event: NotificationEvent, session: Session) -> None:
        settings = last_valid_config().notifications
        shows_on_desktop = settings.desktop and shutil.which(_desktop_program())
        if shows_on_desktop or settings.apprise:
            notification = self.compose(event, session)
            if shows_on_desktop:
                _show_on_desktop(notification)
            if settings.apprise:
                _send_with_apprise(notification, settings.apprise)

    def compose(self, event: NotificationEvent, session: Session) -> Notification:
        """It names the session, masked, and holds nothing else from the transcript."""
        from sessions_app.redaction.masker import Masker  # slow to import

        masker = Masker("redacted")
        masker.learn(session.title)
        hosts = config.load_last_valid(config.AccessConfig).allowed_hosts
        return Notification(
            f"{agent_label(session.agent)} {_HEADLINES[event]}",
            printable(f"{masker.text(session.project)}: {masker.title(session.title)}"),
            (f"https://{hosts[0]}" if hosts else self._base_url) + session_url(session.id),
        )


def _desktop_program() -> str:
    return "osascript" if sys.platform == "darwin" else "notify-send"


def _show_on_desktop(notification: Notification) -> None:
    title, body = notification.title, notification.body
    if _desktop_program() == "osascript":
        arguments = ["-e", _APPLE_SCRIPT, "--", title, body]
    else:  # its body is markup
        arguments = ["--app-name=Sessionyard", "--", title, html.escape(body, quote=False)]
    # A failure only means that there is no desktop, as over SSH.
    programs.run("/", _desktop_program(), *arguments, timeout=_TIMEOUT_SECONDS)


def _send_with_apprise(notification: Notification, addresses: list[str]) -> None:
    import apprise  # slow to import, and opt-in

    for number, address in enumerate(addresses, 1):
        sender = apprise.Apprise()
        if not sender.add(address):
            logger.warning(
                "Address %d of notifications.apprise is not one that Apprise knows.", number
            )
        elif not sender.notify(
            title=notification.title,
            body=f"{notification.body}\n{notification.url}",
            body_format=apprise.NotifyFormat.TEXT,
        ):
            logger.warning("A notification to address %d of notifications.apprise failed.", number)
