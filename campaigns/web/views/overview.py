"""The Campaigns page."""

from django.core.paginator import Paginator
from django.http import HttpResponse

from campaigns.access import Action
from campaigns.facts import Facts
from campaigns.models import Campaign, Delivery, Job, Repository
from campaigns.queries import board
from campaigns.web.pages import Request, page, show


@page(Action.READ, ("GET", "HEAD"))
def overview(request: Request) -> HttpResponse:
    mine: list[object] = []
    others: list[object] = []
    failed = Delivery.objects.filter(status=Delivery.Status.FAILED, promotion__stage__campaign__status="open")
    undelivered = set(failed.values_list("promotion__stage__campaign", flat=True))
    for pk in Campaign.objects.filter(status=Campaign.Status.OPEN).order_by("-pk").values_list("pk", flat=True):
        facts = Facts.load(pk)
        gate = board.open_gate(facts)
        standing = board.standing(facts, gate, undelivered=pk in undelivered)
        row = {"campaign": facts.campaign, "stages": facts.stages, "standing": standing}
        (mine if board.needs(request.user, facts, gate, standing) else others).append(row)
    ended = Campaign.objects.exclude(status=Campaign.Status.OPEN).select_related("repository").order_by("-pk")
    context = {
        "mine": mine,
        "others": others,
        "ended": Paginator(ended, 20).get_page(request.GET.get("page")),
        "has_repositories": Repository.objects.exists(),
        "busy": Job.objects.exclude(campaign=None).exists(),
    }
    return show(request, "campaigns/list.html", context)
