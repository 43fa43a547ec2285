"""A campaign's page, and its patch."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from campaigns import access, reversal
from campaigns.access import Action
from campaigns.facts import Facts
from campaigns.gate import CheckName
from campaigns.models import Campaign, Delivery, Event, Revision
from campaigns.queries import advice, board, workers
from campaigns.web.pages import Request, page, show, unchanged
from campaigns.workflow.reviews import LONGEST_WAIVER

_EVENTS_SHOWN = 15


@page(Action.READ, ("GET", "HEAD"))
def campaign(request: Request, pk: int) -> HttpResponse:
    return campaign_page(request, get_object_or_404(Campaign, pk=pk))


def campaign_page(request: Request, shown: Campaign, *, refusal: str = "", status: int = 200) -> HttpResponse:
    unserved = workers.unserved(shown.jobs.all())
    # Read before the facts, so that a change between the two costs a refresh instead of hiding.
    version = f"{board.version(shown)}-{len(unserved)}"
    if unchanged(request, version):
        return HttpResponse(status=204)
    busy = shown.jobs.exists()
    facts = Facts.load(shown.pk)
    gate, columns = board.open_gate(facts), board.columns(facts)
    undelivered = any(sent.status == Delivery.Status.FAILED for column in columns for sent in column.deliveries)
    context = {
        "campaign": facts.campaign,
        "standing": board.standing(facts, gate, undelivered=undelivered),
        "columns": columns,
        "remarks": [
            remark
            for remarks in (shown.revision.patches.values_list("remarks", flat=True) if shown.revision else ())
            for remark in remarks
        ],
        "events": Event.objects.filter(campaign_id=shown.pk).order_by("-pk")[:_EVENTS_SHOWN],
        "overlaps": board.overlaps(facts),
        "unmerged": {rollout.delivery_id for rollout in facts.rollouts if rollout.merged_at is None},
        "offers": reversal.offers(shown) if facts.campaign.status == Campaign.Status.ABANDONED else [],
        "help": advice.for_campaign(facts),
        "fixes": advice.fixes(facts.campaign),
        "busy": busy,
        "version": version,
        "unserved": unserved,
        "refusal": refusal,
        "gate": gate,
    }
    if gate:
        context |= {
            "findings": board.shared_findings(gate),
            "review_obstacle": access.review_obstacle(request.user, gate.stage, facts.shapers),
            "excludable": gate.tested + facts.awaited_by(gate.stage),
            "planned": gate.passes(CheckName.PLANNED),
            "longest_waiver": LONGEST_WAIVER.days,
        }
    return show(request, "campaigns/campaign.html", context, status=status)


@page(Action.READ, ("GET", "HEAD"))
def revision(request: Request, pk: int, number: int) -> HttpResponse:
    shown = get_object_or_404(Revision, campaign=pk, number=number)
    context = {
        "campaign": shown.campaign,
        "revision": shown,
        "patches": {stored.branch: stored.patch() for stored in shown.patches.all()},
        "revisions": shown.campaign.revisions.order_by("-number").only("number", "reason", "created_at", "campaign"),
    }
    return render(request, "campaigns/revision.html", context)
