"""Accounts that an OpenID Connect provider vouches for. Their roles follow their groups at every sign-in."""

from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from campaigns.audit import chain
from campaigns.models import Stage, User
from campaigns.workflow import people
from campaigns.workflow.transaction import change

_NO_ANSWER = "The identity provider did not complete the sign-in. Try again, or have an admin check its settings."


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        claims = sociallogin.account.extra_data.get("id_token", {}) | sociallogin.account.extra_data.get("userinfo", {})
        name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
        if sociallogin.state.get("process", "login") != "login":
            _refuse(request, name, "An identity cannot be attached to an account that exists. Sign out first.")
        roles, stages = _grants(claims.get(settings.OIDC_GROUPS_CLAIM))
        if sociallogin.is_existing:
            people.follow_groups(sociallogin.user, roles, stages)
        if not roles:
            _refuse(request, name, "None of your groups has a role in Lockstep. Ask an admin.")
        if not sociallogin.is_existing:
            _add_account(
                request, sociallogin, User(username=name, email=claims.get("email") or "", roles=roles), stages
            )

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        raise ImmediateHttpResponse(_refusal(request, _NO_ANSWER))


def _grants(claim: object) -> tuple[list[str], list[Stage]]:
    groups = claim if isinstance(claim, list) else [claim]
    granted = [(role, stage) for group, role, stage in settings.OIDC_GRANTS if group in groups]
    stages = Stage.objects.filter(name__in=[stage for _, stage in granted])
    return sorted({role for role, _ in granted}), list(stages)


def _add_account(request: HttpRequest, login: SocialLogin, user: User, stages: list[Stage]) -> None:
    try:
        with change():
            # A name or an address that matches proves nothing, so an account that exists is never taken over.
            user.full_clean(exclude=["password"])
            login.user = login.account.user = people.save(user, stages, by=None)
            login.account.save()
    except ValidationError as error:
        _refuse(request, user.username, f"No account can be made for {user}. {error.messages[0]} Ask an admin.")


def _refuse(request: HttpRequest, name: str, reason: str) -> NoReturn:
    chain.record("user.sign_in_failed", name, reason=reason)
    raise ImmediateHttpResponse(_refusal(request, reason))


def _refusal(request: HttpRequest, reason: str) -> HttpResponse:
    return render(request, "403.html", {"exception": reason}, status=403)


@login_not_required
@require_POST
def start(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        response: HttpResponse = views.login(request, provider_id)
    except OSError:  # the base of every error of `requests`, from reading the provider's description
        return _refusal(request, _NO_ANSWER)
    return response
