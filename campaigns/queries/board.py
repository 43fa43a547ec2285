"""A campaign as its page shows it: a column for each stage, and the open stage's gate."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from campaigns import access, gate
from campaigns.digests import digest
from campaigns.facts import Facts
from campaigns.gate import CheckName, Gate
from campaigns.models import Campaign, CampaignStage, Delivery, Event, Review, Rollout, Run, User
from campaigns.models.run import Blocker


@dataclass(frozen=True)
class Card:
    rollout: Rollout
    state: str
    coupled: list[Rollout]  # its whole group, if that has other members

    @property
    def has_drifted(self) -> bool:
        """What it reads has changed on the branch while its delivery waits to be merged."""
        rollout = self.rollout
        return bool(rollout.delivery_id and rollout.files) and rollout.contents != rollout.tested_contents


@dataclass(frozen=True)
class Column:
    stage: CampaignStage
    cards: list[Card]
    deliveries: list[Delivery]

    @property
    def counts(self) -> list[tuple[str, int]]:
        return Counter(card.state for card in self.cards).most_common()


@dataclass(frozen=True)
class Overlap:
    campaign: Campaign
    files: list[str]


@dataclass(frozen=True)
class SharedFinding:
    blocker: Blocker
    rollouts: list[Rollout]
    fingerprints: list[str]
    waiver: Review | None


@dataclass(frozen=True)
class Standing:
    """Where a campaign stands, in one sentence."""

    state: str
    sentence: str
    needs: access.Action | None = None  # who must act


def standing(facts: Facts, verdict: Gate | None, *, undelivered: bool) -> Standing:
    campaign = facts.campaign
    if not campaign.is_open:
        return Standing(campaign.status, f"This campaign is {campaign.status}.")
    if campaign.revision_error:
        return Standing("error", "The revision could not be built.", access.Action.OPERATE)
    if undelivered:
        return Standing("error", "A delivery failed. Mend the cause and retry it.", access.Action.OPERATE)
    if campaign.revising_because:
        return Standing("running", "Editing pins and lock files.")
    if verdict is None:
        return Standing("promoted", "Every stage is promoted. Merge and apply what was delivered.")
    return _at_the_gate(verdict)


def _at_the_gate(verdict: Gate) -> Standing:
    stage, operator = verdict.stage, access.Action.OPERATE
    if live := sum(bool(rollout.run and rollout.run.is_live) for rollout in verdict.tested):
        return Standing("running", f"Planning {stage}: {len(verdict.tested) - live} of {len(verdict.tested)} done.")
    if not verdict.passes(CheckName.PLANNED):
        return Standing("error", f"{stage} is blocked: not every plan reached a verdict.", operator)
    if not verdict.passes(CheckName.UNCHANGED):
        return Standing("blocked", f"{stage} is blocked: the upgrade changes something there.", operator)
    if any(review.kind == Review.Kind.REJECTION for review in verdict.decisions):
        return Standing("blocked", f"{stage} was rejected.", operator)
    if not verdict.passes(CheckName.APPROVED):
        return Standing("approval", f"{stage} passes its plans and waits for approval.", access.Action.REVIEW)
    if verdict.is_open or verdict.is_only_stale:
        return Standing("ready", f"{stage} is ready to promote.", operator)
    return Standing("waiting", f"{stage} waits. {verdict.failing[0].detail}")


def needs(user: User, facts: Facts, verdict: Gate | None, now: Standing) -> bool:
    if now.needs is access.Action.REVIEW and verdict:
        decided = any(review.by_id == user.pk for review in verdict.decisions)
        return not decided and not access.review_obstacle(user, verdict.stage, facts.shapers)
    return now.needs is not None and access.may(user, now.needs)


def columns(facts: Facts) -> list[Column]:
    groups = {rollout.pk: group for group in facts.groups if len(group) > 1 for rollout in group}
    deliveries = defaultdict(list)
    sent = Delivery.objects.filter(promotion__stage__campaign=facts.campaign).select_related("promotion")
    sent = sent.defer("promotion__way_back")
    for delivery in sent:
        deliveries[delivery.promotion.stage_id].append(delivery)
    return [
        Column(
            stage,
            [Card(rollout, _state(rollout), groups.get(rollout.pk, [])) for rollout in facts.members(stage)],
            deliveries[stage.pk],
        )
        for stage in facts.stages
    ]


def _state(rollout: Rollout) -> str:
    run = rollout.run if rollout.run_stands else None
    if rollout.exclusion:
        return "excluded"
    if run and run.is_live:
        return run.status
    if rollout.confirmed_at or rollout.merged_at:
        return "confirmed" if rollout.confirmed_at else "merged"
    # A promoted one shows its verdict again if a later plan does not pass.
    if run and (rollout.promotion_id is None or not (run.passes or run.pk == rollout.promoted_run_id)):
        return run.state
    return "promoted" if rollout.promotion_id else "unplanned"


def overlaps(facts: Facts) -> list[Overlap]:
    """The other open campaigns that have yet to merge an edit to a file which this one edits."""
    campaign = facts.campaign
    mine = {(rollout.branch, file) for rollout in facts.rollouts for file in rollout.files if campaign.is_open}
    others = Campaign.objects.filter(repository=campaign.repository_id, status=Campaign.Status.OPEN)
    theirs = Rollout.objects.filter(campaign__in=others.exclude(pk=campaign.pk), affected=True)
    shared: dict[int, set[str]] = defaultdict(set)
    for pk, branch, files in theirs.values_list("campaign", "branch", "files"):
        shared[pk].update(file for file in files if (branch, file) in mine)
    return [Overlap(other, sorted(shared[other.pk])) for other in others.order_by("pk") if shared[other.pk]]


def shared_findings(verdict: Gate) -> list[SharedFinding]:
    """What blocks the stage, with the same action on the same address in many environments as one line."""
    found: dict[tuple[str, str, Review | None], list[tuple[Rollout, Blocker]]] = defaultdict(list)
    for rollout in verdict.tested:
        waived = {mark: review for review in verdict.waivers.get(rollout.pk, ()) for mark in review.fingerprints}
        for blocker in rollout.run.blockers() if rollout.run and rollout.run_stands else ():
            found[blocker.subject, blocker.action, waived.get(blocker.fingerprint)].append((rollout, blocker))
    return [
        SharedFinding(
            pairs[0][1],
            list(dict.fromkeys(rollout for rollout, _ in pairs)),
            sorted({blocker.fingerprint for _, blocker in pairs}),
            waiver,
        )
        for (_, _, waiver), pairs in found.items()
    ]


def open_gate(facts: Facts) -> Gate | None:
    return gate.evaluate(facts, facts.open_stage) if facts.open_stage and facts.campaign.is_open else None


def version(campaign: Campaign) -> str:
    """Changes whenever the page would."""
    last_event = Event.objects.filter(campaign_id=campaign.pk).order_by("pk").values_list("pk", flat=True).last()
    live = Run.objects.filter(rollout__campaign=campaign, status__in=Run.LIVE).order_by("pk")
    work = campaign.jobs.order_by("pk").values_list("pk", flat=True)
    sent = Delivery.objects.filter(promotion__stage__campaign=campaign).values_list("error", "note")
    peers = Campaign.objects.filter(repository=campaign.repository_id, status=Campaign.Status.OPEN).order_by("pk")
    rows = live.values_list("pk", "status"), work, sent, peers.values_list("revision")
    return digest(last_event, campaign.revising_because, *map(list, rows))
