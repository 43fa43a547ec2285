"""Signing in: no sign-up, and every attempt in the audit trail."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver
from django.http import HttpRequest

from campaigns.audit import chain
from campaigns.models import User


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The page already shows who is signed in."""


@receiver(user_logged_in)
def record_sign_in(user: User, **_: Any) -> None:
    chain.record("user.signed_in", user, by=user)


@receiver(user_logged_out)
def record_sign_out(user: User | None, **_: Any) -> None:
    if user:
        chain.record("user.signed_out", user, by=user)


@receiver(user_login_failed)
def record_failure(credentials: dict[str, str], **_: Any) -> None:
    # What was typed is kept only if it names an account, since people paste passwords into the wrong field.
    user = User.objects.filter(username__iexact=credentials.get("username", "")).first()
    chain.record("user.sign_in_failed", user or "an unknown name")
