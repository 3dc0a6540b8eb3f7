"""Invitations, machine codes and API tokens. Each is random, so a plain hash protects it."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from team_app.models import Secret

LIFETIME = timedelta(days=7)  # of an invitation and of a code


def new_secret() -> str:
    """In hexadecimal, so that it never starts with a dash and looks like an option."""
    return secrets.token_hex(24)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue(user: User, kind: Secret.Kind) -> str:
    secret = new_secret()
    expires_at = None if kind == Secret.Kind.TOKEN else timezone.now() + LIFETIME
    Secret.objects.create(user=user, kind=kind, digest=digest(secret), expires_at=expires_at)
    return secret


def _valid(kind: Secret.Kind, secret: str) -> QuerySet[Secret]:
    found = Secret.objects.filter(kind=kind, digest=digest(secret), user__is_active=True)
    return found.exclude(expires_at__lte=timezone.now()).select_related("user")


def holder(kind: Secret.Kind, secret: str) -> User | None:
    found = _valid(kind, secret).first()
    return found.user if found else None


def use_up(kind: Secret.Kind, secret: str) -> User | None:
    """Of two callers with the same secret, only one gets its holder."""
    found = _valid(kind, secret).first()
    return found.user if found and found.delete()[0] else None
