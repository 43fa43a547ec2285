"""Nothing is reachable without signing in, unless its view says so."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django_htmx.http import HttpResponseClientRedirect


class SignInRequired(LoginRequiredMiddleware):
    def process_view(
        self, request: HttpRequest, view_func: Callable[..., Any], view_args: Any, view_kwargs: Any
    ) -> HttpResponseBase | None:
        if request.resolver_match and request.resolver_match.namespace == "api":
            return None  # it asks for a token instead
        response = super().process_view(request, view_func, view_args, view_kwargs)
        if response and request.headers.get("HX-Request"):
            # htmx would follow a plain redirect and put the sign-in page inside the old one.
            page = urlsplit(request.headers.get("HX-Current-URL", "")).path or "/"
            return HttpResponseClientRedirect(redirect_to_login(page).url)
        if response and request.method == "POST":
            # Signing in leads back to the form, since the address that it posts to may show nothing.
            return redirect_to_login(urlsplit(request.headers.get("Referer", "")).path or "/")
        return response
