"""Deciding what to announce. A worker sends it later, so no address can hold up a change."""

from collections.abc import Collection

from django.conf import settings
from django.utils import timezone

from campaigns import jobs
from campaigns.digests import digest
from campaigns.gate.checks import CheckName, Gate
from campaigns.gate.facts import Facts
from campaigns.models import Campaign, Fleet, Job, Notification, OutputChange, Run
from campaigns.workflow.steps import fleet_approvals, notify_addresses
from runners.result import Verdict


def goes_to_fleet(campaign: Campaign) -> bool:
    """Whether its fleet speaks for it. One that is set aside speaks for itself."""
    return campaign.fleet_id is not None and not campaign.set_aside


def announce(
    campaign: Campaign, headline: str, detail: str, *occasion: object, stage: str = "", fleet_occasion: object = None
) -> None:
    """Once for each occasion.

    A fleet says it once for each headline, stage and `fleet_occasion`, in the words of the first repository to have it.
    """
    if campaign.fleet and goes_to_fleet(campaign):
        detail = f"In {campaign.repository}: {detail[:900]}\nThe fleet's page shows any other repository that has this."
        announce_fleet(campaign.fleet, headline, detail, fleet_occasion, stage=stage)
    else:
        _send(campaign, headline, detail, digest(headline, *occasion), stage)


def announce_fleet(fleet: Fleet, headline: str, detail: str, *occasion: object, stage: str = "") -> None:
    _send(fleet, headline, detail, digest(headline, stage, fleet.upgrades, *occasion), stage)


def _send(about: Campaign | Fleet, headline: str, detail: str, occasion_digest: str, stage: str) -> None:
    link = f"{settings.PUBLIC_URL}{about.get_absolute_url()}" if settings.PUBLIC_URL else ""
    message = {"title": f"{headline}: {about.title}", "body": f"{detail[:1200]}\n{link}".strip()}
    owner = {"fleet" if isinstance(about, Fleet) else "campaign": about}
    for endpoint in notify_addresses.hearing_of(stage):
        notification, is_new = Notification.objects.get_or_create(
            **owner, occasion_digest=occasion_digest, endpoint=endpoint, defaults=message
        )
        if is_new:
            jobs.enqueue(Job.Kind.NOTIFY, [notification.pk])


def at_the_gate(facts: Facts, gate: Gate) -> None:
    """Announces that a stage is blocked or needs approval. Once for each digest, so a busy branch repeats nothing."""
    campaign, stage = facts.campaign, gate.stage
    if not notify_addresses.hearing_of(stage.name):
        return
    if any(not rollout.run_stands or (rollout.run and rollout.run.is_live) for rollout in gate.tested):
        return
    details = {check.name: check.detail for check in gate.failing}
    obstacle = details.get(CheckName.PLANNED) or details.get(CheckName.UNCHANGED)
    is_blocked = bool(obstacle or gate.rejections)
    if is_blocked:
        _blocked(facts, gate, obstacle or details[CheckName.APPROVED])
    lacks_approval = CheckName.APPROVED in details and not is_blocked
    if campaign.fleet and goes_to_fleet(campaign):
        _fleet_approval(campaign.fleet, gate, lacks_approval=lacks_approval)
    elif lacks_approval:
        detail = f"{stage} {gate.outcome}. {details[CheckName.APPROVED]}"
        announce(campaign, "Approval needed", detail, gate.digest, stage=stage.name)


def _blocked(facts: Facts, gate: Gate, why: str) -> None:
    stage = gate.stage
    expired = [r for r in facts.reviews if r.stage == stage and r.expires_at and r.expires_at <= facts.now]
    occasion = gate.digest, [review.pk for review in gate.rejections], [review.pk for review in expired]
    # One review of a fleet is a row in each campaign, and those rows agree in these.
    shared = [(review.by_id, review.comment) for review in gate.rejections], [review.expires_at for review in expired]
    red = [each.run.pk for each in gate.tested if each.run and not each.run.passes]
    fleet_occasion = (*shared, trouble(red)) if goes_to_fleet(facts.campaign) else None
    detail = f"{stage} is blocked. {why}"
    announce(facts.campaign, "Stage blocked", detail, *occasion, stage=stage.name, fleet_occasion=fleet_occasion)


def trouble(run_ids: Collection[int]) -> tuple[bool, list[str]]:
    """What sets red runs apart from those that their fleet has told of. It has few values, however large the fleet.

    It is whether one destroys something, and the changed outputs that they come after.
    """
    runs = Run.objects.filter(pk__in=run_ids)
    changes = OutputChange.objects.filter(runs_after__in=runs).values_list("outputs", flat=True)
    return runs.filter(verdict=Verdict.DESTRUCTIVE).exists(), sorted({name for names in changes for name in names})


def _fleet_approval(fleet: Fleet, gate: Gate, *, lacks_approval: bool) -> None:
    """Waits until one approval can cover the whole stage. It asks again only for what the last approval missed."""
    stage = gate.stage
    # A review of a fleet reaches its campaigns one by one, and those that it has yet to reach are no news.
    if gate.decisions or not gate.passes(CheckName.FLEET) or not fleet_approvals.is_quiet(stage):
        return
    if lacks_approval or (not gate.reviews and fleet_approvals.is_needed_somewhere(stage)):
        detail = f"The plans of {stage} have ended. One approval on the fleet's page can cover every repository."
        announce_fleet(fleet, "Approval needed", detail, fleet_approvals.latest(stage), stage=stage.name)


def sent(notification_id: int) -> None:
    Notification.objects.filter(pk=notification_id).update(sent_at=timezone.now())
