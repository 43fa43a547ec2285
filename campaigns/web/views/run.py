"""A run's page."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from campaigns.access import Action
from campaigns.models import Run
from campaigns.web.pages import Request, page, show, unchanged

_LINES_SHOWN = 1000


@page(Action.READ, ("GET", "HEAD"))
def run(request: Request, pk: int) -> HttpResponse:
    related = ("rollout__campaign", "rollout__environment", "rollout__stage", "revision")
    shown = get_object_or_404(Run.objects.select_related(*related), pk=pk)
    version = f"{shown.status}-{shown.log.count()}-{len(shown.summary)}"
    if unchanged(request, version):
        return HttpResponse(status=204)
    lines = list(enumerate(_log(shown).splitlines(), 1))
    context = {
        "run": shown,
        "rollout": shown.rollout,
        "campaign": shown.rollout.campaign,
        "result": shown.result(),
        "version": version,
        "lines": lines[-_LINES_SHOWN:],
        "lines_hidden": max(0, len(lines) - _LINES_SHOWN),
        "changes": shown.changes(),
    }
    return show(request, "runs/run.html", context)


@page(Action.READ, ("GET", "HEAD"))
def log(request: Request, pk: int) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(False, f"run-{pk}.log")}
    return HttpResponse(_log(get_object_or_404(Run, pk=pk)), content_type="text/plain; charset=utf-8", headers=headers)


def _log(of: Run) -> str:
    return "".join(of.log.values_list("text", flat=True))
