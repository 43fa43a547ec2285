"""A form is carried out once, however often a double click, a reload or a proxy sends it."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.utils.crypto import salted_hmac

from campaigns.models import SentForm
from campaigns.workflow.transaction import change


def once(request: HttpRequest, carry_out: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Calls `carry_out`, unless this very form was carried out before. Then it leads where it led the first time.

    Django masks the CSRF token anew for each page, so that field tells a repeat from a new form with the same values.
    """
    # The repeat may arrive while the first is under way. It waits here, and then finds the first one's row.
    # The same transaction keeps a row from changing between a form's check of it and its save.
    with change():
        if "csrfmiddlewaretoken" not in request.POST:
            return carry_out()
        digest = _digest(request)
        if repeat := _repeat(request, digest):
            return repeat
        response = carry_out()
        # A form that was refused comes back as a page with no Location, and may be sent again.
        if "Location" in response:
            SentForm.objects.create(digest=digest, location=response["Location"])
        return response


def once_in_steps(request: HttpRequest, location: str, carry_out: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """As `once`, for work that is too long for one transaction. A repeat leads to `location` without waiting."""
    if "csrfmiddlewaretoken" not in request.POST:
        return carry_out()
    digest = _digest(request)
    with change():
        if repeat := _repeat(request, digest):
            return repeat
        sent = SentForm.objects.create(digest=digest, location=location)
    try:
        response = carry_out()
    except BaseException:
        sent.delete()  # what is left of the work must not be taken for a repeat
        raise
    if "Location" not in response:
        sent.delete()
    return response


def _digest(request: HttpRequest) -> str:
    sent = repr((request.user.pk, request.get_full_path(), sorted(request.POST.lists())))
    # Keyed, since the fields may hold a password.
    return salted_hmac("lockstep.form", sent, algorithm="sha256").hexdigest()


def _repeat(request: HttpRequest, digest: str) -> HttpResponseBase | None:
    earlier = SentForm.objects.filter(digest=digest).first()
    if earlier is None:
        return None
    messages.info(request, "That form was sent already, so nothing was done a second time.")
    return HttpResponseRedirect(earlier.location)
