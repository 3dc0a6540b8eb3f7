"""Sign in through OpenID Connect. It admits only those who were invited, by e-mail address."""

from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.shortcuts import render


class InvitedOnly(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        if sociallogin.is_existing and sociallogin.user.is_active:
            return
        for address in [] if sociallogin.is_existing else sociallogin.email_addresses:
            invited = User.objects.filter(username__iexact=address.email, is_active=True)
            # An address that the provider has not verified is only the visitor's own claim.
            if address.verified and (user := invited.first()):
                sociallogin.connect(request, user)
                return
        _refuse(request, "Nobody with this verified e-mail address has been invited.")

    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return False

    def on_authentication_error(self, request: HttpRequest, *_: Any, **__: Any) -> None:
        _refuse(request, "The identity provider did not sign you in.")


def _refuse(request: HttpRequest, problem: str) -> None:
    raise ImmediateHttpResponse(
        render(request, "team/notice.html", {"problem": problem}, status=403)
    )
