"""The /session commands of the message box. Every other slash command goes to the agent."""

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse

from agents_app.actions import service
from agents_app.views.htmx import dialog, done, go_to, trigger
from sessions_app.core.errors import Conflict, UserError
from sessions_app.models import Session
from sessions_app.queries import subtree

USAGE = "The commands are /session ls, /session switch ID, /session back and /session abort."


def is_command(text: str) -> bool:
    return text.split(maxsplit=1)[:1] == ["/session"]


async def run(request: HttpRequest, session: Session, text: str) -> HttpResponse:
    match text.split()[1:]:
        case ["ls"]:
            tree = await sync_to_async(subtree)(await service.find(session.root_id))
            return trigger(await dialog(request, "tree", session=session, tree=tree), sent=True)
        case ["switch", reference]:
            return go_to(await service.find(reference), sent=True)
        case ["back"]:
            if session.parent_id is None:
                raise Conflict("This is a root session, so there is no parent to go back to.")
            return go_to(await service.find(session.parent_id), sent=True)
        case ["abort"]:
            return done((await service.cancel(session)).evidence, sent=True)
    raise UserError(USAGE)
