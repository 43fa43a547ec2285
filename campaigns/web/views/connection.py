"""The test of a repository's connection."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from campaigns.access import Action
from campaigns.errors import Refused
from campaigns.models import Job, Repository
from campaigns.queries import connections as queries
from campaigns.queries import workers
from campaigns.web.pages import Request, page, show, unchanged
from campaigns.workflow import connections


@page(Action.ADMINISTER)
def connection(request: Request, pk: int) -> HttpResponse:
    if request.method == "POST":
        try:
            connections.request(get_object_or_404(Repository, pk=pk), by=request.user)
        except Refused as refusal:
            messages.error(request, str(refusal))
        return redirect("connection", pk)
    tests = Job.objects.filter(kind=Job.Kind.TRY_RIGHTS, subject_id=pk)
    testing, unserved = tests.exists(), workers.unserved(tests)
    version = f"{testing}-{len(unserved)}"
    if unchanged(request, version):
        return HttpResponse(status=204)
    shown = get_object_or_404(Repository, pk=pk)
    rights = queries.rights(shown)
    needed = [right for right in rights if right.is_needed]
    context = {
        "repository": shown,
        "rights": rights,
        "missing": sum(right.state == "missing" for right in needed),
        "unknown": sum(right.state == "unknown" for right in needed),
        "testing": testing,
        "unserved": unserved,
        "version": version,
    }
    return show(request, "repositories/connection.html", context)
