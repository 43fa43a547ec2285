"""What every page shares: who is asking, fragments for htmx, and refusals."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import patch_vary_headers
from django_htmx.middleware import HtmxDetails

from campaigns import access
from campaigns.audit import chain
from campaigns.audit.selection import LARGEST_ID
from campaigns.errors import Forbidden, Refused
from campaigns.models import User
from campaigns.web import sending

View = Callable[..., HttpResponseBase]
LONGEST_MENU = 200  # the most environments that a form lists


class Request(HttpRequest):
    user: User
    htmx: HtmxDetails
    address: str  # where a GET shows this page again; set by a view that also answers a POST with it


def page(
    needs: access.Action, methods: tuple[str, ...] = ("GET", "HEAD", "POST"), *, in_steps: bool = False
) -> Callable[[View], View]:
    """Guards what a view shows. The workflow guards what it changes.

    A POST runs in one transaction, unless its view works `in_steps` and sees to repeats itself.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: Request, **arguments: Any) -> HttpResponseBase:
            if request.method not in methods:
                refused = render(request, "405.html", status=405)
                refused["Allow"] = ", ".join(methods)
                return refused
            # No row has such a number, and a database would refuse to look for it.
            if any(isinstance(value, int) and not 0 < value <= LARGEST_ID for value in arguments.values()):
                raise Http404
            try:
                access.require(request.user, needs)
            except Forbidden as refusal:
                if request.method == "POST":
                    chain.record("refused", request.path, by=request.user, attempt="post", reason=str(refusal))
                raise PermissionDenied(str(refusal)) from refusal
            if request.method == "POST" and not (request.htmx or in_steps):  # htmx posts only for a preview
                return sending.once(request, partial(view, request, **arguments))
            return view(request, **arguments)

        return guarded

    return decorate


def show(request: Request, template: str, context: dict[str, Any], *, status: int = 200) -> HttpResponse:
    """The page, or for htmx its `live` partial."""
    response = render(request, f"{template}#live" if request.htmx else template, context, status=status)
    patch_vary_headers(response, ["HX-Request"])
    return response


def unchanged(request: Request, version: str) -> bool:
    return bool(request.htmx) and request.GET.get("version") == version


def paged(request: HttpRequest, items: Any, size: int, parameter: str = "page") -> Page[Any]:
    return Paginator(items, size).get_page(request.GET.get(parameter))


def posted(request: Request) -> Any:
    """The data to bind a form to: none until it is submitted."""
    return request.POST if request.method == "POST" else None


def is_sure(request: Request) -> bool:
    """Whether this is the answer to `ask`."""
    return "sure" in request.POST


def ask(
    request: Request, question: str, effect: str, *, button: str, back: str, fields: Iterable[tuple[str, object]] = ()
) -> HttpResponse:
    """The page that asks before something is removed. Its button posts `fields` to the same address."""
    context = {"question": question, "effect": effect, "button": button, "back": back, "fields": fields}
    return render(request, "question.html", context)


@contextmanager
def refusal_on(form: BaseForm) -> Iterator[None]:
    """Shows a refusal as the form's error, so that what was typed is kept."""
    try:
        yield
    except Refused as refusal:
        form.add_error(None, str(refusal))


def permissions(request: HttpRequest) -> dict[str, Any]:
    user = getattr(request, "user", None)
    if not isinstance(user, User):
        return {"may": {}}
    return {"may": {action.value: access.may(user, action) for action in access.Action}}
