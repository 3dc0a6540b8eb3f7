"""The team's members: inviting, recognising and removing them."""

from typing import NamedTuple

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest

from sessions_app.core.errors import NotFound, UserError
from team_app.models import Machine, Secret
from team_app.server import removal, tokens

_LONGEST_NAME = 150


class Invitation(NamedTuple):
    user: str
    url: str
    code: str


@transaction.atomic
def invite(name: str) -> Invitation:
    """For someone who is a member already, the address sets a new password."""
    try:
        UnicodeUsernameValidator()(name)
    except ValidationError:
        raise UserError("A user's name may have only letters, digits and @ . + - _") from None
    if len(name) > _LONGEST_NAME:
        raise UserError(f"A user's name may have at most {_LONGEST_NAME} characters.")
    user = User.objects.filter(username__iexact=name).first() or User.objects.create_user(name)
    Secret.objects.filter(user=user, kind=Secret.Kind.INVITATION).delete()
    link = f"{settings.TEAM_URL}/invitation/{tokens.issue(user, Secret.Kind.INVITATION)}/"
    return Invitation(user.username, link, tokens.issue(user, Secret.Kind.CODE))


def named(name: str) -> User:
    if user := User.objects.filter(username__iexact=name).first():
        return user
    raise NotFound(f"Nobody is called {name!r}. Add them with `sessionyard team invite`.")


def bearer_token(authorization: str) -> str:
    scheme, _, offered = authorization.partition(" ")
    return offered.strip() if scheme.lower() == "bearer" else ""


def identify(request: HttpRequest, token: str) -> User | None:
    """By the token if there is one, else by the request's session."""
    if token:
        return tokens.holder(Secret.Kind.TOKEN, token)
    user = auth.get_user(request)
    return user if isinstance(user, User) else None


def remove(user: User) -> None:
    User.objects.filter(pk=user.pk).update(is_active=False)
    for machine_id in Machine.objects.filter(owner=user).values_list("id", flat=True):
        removal.remove_machine(machine_id)
    user.delete()
