"""The workers and their queues."""

from django.http import HttpResponse

from campaigns.access import Action
from campaigns.queries.workers import activities, queues
from campaigns.web.pages import Request, page, show


@page(Action.READ, ("GET", "HEAD"))
def workers(request: Request) -> HttpResponse:
    return show(request, "settings/workers.html", {"queues": queues(), "activities": activities()})
