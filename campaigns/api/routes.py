"""The REST API, under /api/v1/: its routers, its errors and its description."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import msgspec
from csp.constants import SELF
from csp.decorators import csp_update
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import SuspiciousOperation
from django.db import DatabaseError
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern, URLResolver, path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, ValidationError
from ninja.renderers import JSONRenderer

from campaigns import access
from campaigns.api import (
    actions,
    comparisons,
    exports,
    fleets,
    metrics,
    overview,
    pull_requests,
    readers,
    reading,
    recovery,
    release_notes,
    rules,
    schemas,
    setup,
    sources,
    trials,
)
from campaigns.api.auth import Token
from campaigns.api.paging import SCHEMA_VERSION
from campaigns.errors import Forbidden, Refused
from campaigns.models import Scope, User
from campaigns.queries import disk

View = Callable[..., HttpResponseBase]
_PROBLEM = {"content": {"application/json": {"schema": schemas.Problem.json_schema()}}}


class Renderer(JSONRenderer):
    """Django's encoder drops the microseconds that an event's hash covers."""

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return msgspec.json.encode(data, enc_hook=str)


class Api(NinjaAPI):
    @property
    def urls(self) -> tuple[list[URLResolver | URLPattern], str, str]:
        patterns, app, namespace = super().urls
        known = [found for found in patterns if isinstance(found, URLPattern) and found.name != "api-root"]
        known += [path("", _unknown, name="api-root"), path("<path:rest>", _unknown, name="unknown")]
        for pattern in known:
            pattern.callback = _in_json(pattern.callback)
        return [*known], app, namespace

    def get_openapi_schema(self, **options: Any) -> Any:
        schema = super().get_openapi_schema(**options)
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"]["4XX"] = {"description": "Refused. `detail` says why.", **_PROBLEM}
        return schema

    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)


def problem(request: HttpRequest, status: int, detail: str) -> HttpResponse:
    return api.create_response(request, {"detail": detail}, status=status)


def _in_json(view: View) -> View:
    """Makes the view answer its errors in JSON, also those that come before any operation runs."""

    @csrf_exempt
    @wraps(view)
    def answer(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            response = view(request, **arguments)
        except (AuthenticationError, Refused, Http404, DatabaseError) as error:
            response = api.on_exception(request, error)
        if response.status_code == 405:
            allowed = response["Allow"]
            response = problem(request, 405, f"This address takes {allowed}.")
            response["Allow"] = allowed
        response["Lockstep-Schema-Version"] = SCHEMA_VERSION
        return response

    return answer


def _unknown(request: HttpRequest, rest: str = "") -> HttpResponse:
    if not Token(Scope.READ)(request):
        raise AuthenticationError
    return problem(request, 404, "There is no such address. /api/v1/openapi.json lists them; none ends in a slash.")


def _for_readers(view: View) -> View:
    """Opens the API's description to a signed-in person or a token.

    The description takes a session as well as a token, since a browser reads it.
    """

    @require_safe
    @csp_update({"img-src": [SELF, "data:"]})
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if isinstance(request.user, User):
            access.require(request.user, access.Action.READ)
        elif not Token(Scope.READ)(request):
            if "text/html" in request.headers.get("Accept", ""):
                return redirect_to_login(request.path)
            raise AuthenticationError
        return view(request, **arguments)

    return guarded


api = Api(
    title="Lockstep",
    version=str(SCHEMA_VERSION),
    description="Create a token under Settings. It may do what both its scopes and its owner's roles allow.",
    auth=Token(Scope.READ),
    urls_namespace="api",
    renderer=Renderer(),
    docs=Swagger({"validatorUrl": None}),
    docs_decorator=_for_readers,
)


@cache
def _query_parameters() -> dict[str, list[str]]:
    operations = (each for methods in api.get_openapi_schema()["paths"].values() for each in methods.values())
    return {
        each["operationId"]: [parameter["name"] for parameter in each["parameters"] if parameter["in"] == "query"]
        for each in operations
    }


def _known_parameters_only(operation: View) -> View:
    """Refuses a query parameter that the operation does not have.

    A misspelt filter must not quietly mean everything.
    """

    @wraps(operation)
    def checked(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        known = _query_parameters()[operation.__name__] if request.GET else []
        if unknown := [name for name in request.GET if name not in known]:
            takes = ", ".join(known) or "none"
            return problem(request, 422, f"There is no parameter {unknown[0][:100]!r}. This address takes {takes}.")
        return operation(request, **arguments)

    return checked


api.add_decorator(_known_parameters_only)
for router in (
    reading.router,
    readers.router,
    overview.router,
    release_notes.router,
    exports.router,
    metrics.router,
    actions.operating,
    recovery.router,
    fleets.router,
    pull_requests.router,
    comparisons.router,
    trials.router,
    actions.reviewing,
    setup.router,
    sources.router,
    rules.router,
):
    api.add_router("", router)


@api.exception_handler(Refused)
def refused(request: HttpRequest, error: Refused) -> HttpResponse:
    return problem(request, 403 if isinstance(error, Forbidden) else 409, str(error))


@api.exception_handler(AuthenticationError)
def unauthenticated(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    response = problem(request, 401, "Send a token that is not expired or revoked, as Authorization: Bearer TOKEN.")
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(Http404)
def not_found(request: HttpRequest, error: Http404) -> HttpResponse:
    return problem(request, 404, str(error))


@api.exception_handler(SuspiciousOperation)
def oversized(request: HttpRequest, error: SuspiciousOperation) -> HttpResponse:
    return problem(request, 400, str(error))


@api.exception_handler(DatabaseError)
def not_stored(request: HttpRequest, error: DatabaseError) -> HttpResponse:
    if full := disk.complaint():
        return problem(request, 507, f"{full} Free some space, then try again.")
    raise error


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    def line(found: dict[str, Any]) -> str:
        place = [str(part) for part in found["loc"] if part not in ("body", "query", "path", "filters")]
        return f"{'.'.join(place) or found['loc'][0]}: {found['msg'].removeprefix('Value error, ')}"

    return problem(request, 422, "; ".join(map(line, error.errors)))
