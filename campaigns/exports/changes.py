"""The change report: one row for each time that an environment passed its gate.

A new revision can reopen a rollout and clear its promotion, so rows are replayed from what is never rewritten.
"""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from campaigns.audit.selection import Selection
from campaigns.audit.snapshot import snapshot
from campaigns.models import Campaign, Delivery, Event, Promotion, Review, Revision, Rollout, Run, StoredFootprint
from runners.spec import Footprint


class Waiver(Struct, frozen=True):
    by: str
    reason: str
    expires_at: datetime | None
    findings: list[str]

    def __str__(self) -> str:
        return f"{', '.join(self.findings)} waived by {self.by} until {self.expires_at:%Y-%m-%d}: {self.reason}"


class Change(Struct, kw_only=True):
    campaign_id: int
    campaign: str
    repository: str
    environment_id: int
    environment: str
    stage: str
    upgrades: list[str]
    revision: int
    requested_by: str
    requested_at: datetime
    run_id: int | None = None
    verdict: str | None = None
    passes: bool = False
    approved_by: list[str]
    waivers: list[Waiver] = []
    exclusion: str = ""
    delivered_untested: bool = False
    promotion_id: int
    promoted_by: str | None
    promoted_at: datetime
    evidence_digest: str
    # The later stage whose delivery took it out, and who approved that. The names are columns of the report.
    released_with: str = ""
    release_approved_by: list[str] = []
    branch: str
    files: list[str]
    delivery: str = "none"
    commit: str = ""
    pull_request: str = ""
    delivered_at: datetime | None = None
    merged_at: datetime | None = None
    merged_as_tested: bool | None = None
    confirmed_at: datetime | None = None
    reverted_at: datetime | None = None
    reopened_in_revision: int | None = None
    approvals_needed: int
    overtaken_at: datetime | None = None
    soak_hours: int
    windows: str
    merge_asked_at: datetime | None = None
    merged_by: str = ""
    fleet_id: int | None


COLUMNS = Change.__struct_fields__
_MILESTONES = {
    "rollout.merged": "merged_at",
    "rollout.confirmed": "confirmed_at",
    "rollout.reverted": "reverted_at",
    "rollout.overtaken": "overtaken_at",
}


def report(selection: Selection) -> Iterator[Change]:
    """The changes that were promoted in the period, campaign by campaign."""
    promotions = Promotion.objects.filter(selection.period("created_at"))
    if selection.campaign:
        promotions = promotions.filter(stage__campaign=selection.campaign)
    if selection.fleet:
        promotions = promotions.filter(stage__campaign__fleet=selection.fleet)
    for pk in sorted(set(promotions.values_list("stage__campaign", flat=True))):
        with snapshot():
            changes = of_campaign(Campaign.objects.select_related("repository", "created_by", "rule").get(pk=pk))
        for change in changes:
            if selection.covers(change.promoted_at) and selection.environment in (None, change.environment_id):
                yield change


def of_campaign(campaign: Campaign) -> list[Change]:
    history = _History(campaign)
    revisions = campaign.revisions.order_by("number").prefetch_related("promotions")
    for revision in revisions:
        history.reopen(revision)
        for promotion in sorted(revision.promotions.all(), key=lambda found: found.pk):
            history.promote(promotion)
    history.follow()
    return history.changes


class _History:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign
        self.changes: list[Change] = []
        self.current: dict[int, Change] = {}  # by rollout
        self.sent: dict[tuple[int, int], Delivery] = {}  # by a change's promotion and environment
        withdrawals = Event.objects.filter(campaign_id=campaign.pk, kind="delivery.withdrawn")
        self.withdrawn_at = dict(withdrawals.values_list("subject_id", "at"))
        self.rollouts = {rollout.pk: rollout for rollout in campaign.rollouts.select_related("environment")}

    def reopen(self, revision: Revision) -> None:
        names = set(revision.dropped.get("promotions", ()))
        reopened = (
            {row.environment_id for row in revision.footprints() if row.footprint().name in names} if names else ()
        )
        for pk, change in list(self.current.items()):
            if change.environment_id in reopened:
                self.current.pop(pk).reopened_in_revision = revision.number

    def promote(self, promotion: Promotion) -> None:
        reviews = list(promotion.reviews.select_related("by"))
        approvers = [review.by.username for review in reviews if review.kind == Review.Kind.APPROVAL]
        footprints = {row.environment_id: row for row in promotion.revision.footprints()}
        runs = {run.rollout_id: run for run in promotion.runs.defer("content").order_by("name")}
        excluded = {int(pk): reason for pk, reason in promotion.exclusions.items()}
        for pk in (*runs, *excluded):
            rollout = self.rollouts[pk]
            # A coupled environment is judged again by the gate that lets it out. That is still one change.
            if pk not in self.current or self.current[pk].stage == promotion.stage.name:
                self._add(promotion, rollout, footprints.get(rollout.environment_id), approvers)
                self.current[pk].exclusion = excluded.get(pk, "")
            if pk in runs:
                _take_verdict(self.current[pk], runs[pk], reviews)
        for delivery in promotion.deliveries.all():
            self._deliver(delivery, approvers)

    def _add(
        self, promotion: Promotion, rollout: Rollout, stored: StoredFootprint | None, approvers: list[str]
    ) -> None:
        footprint = stored.footprint() if stored else Footprint(name=rollout.environment.name, affected=False)
        self.current[rollout.pk] = change = Change(
            campaign_id=self.campaign.pk,
            campaign=self.campaign.title,
            fleet_id=self.campaign.fleet_id,
            repository=self.campaign.repository.name,
            environment_id=rollout.environment_id,
            environment=footprint.name,
            stage=promotion.stage.name,
            upgrades=[str(upgrade) for upgrade in promotion.revision.targets()],
            revision=promotion.revision.number,
            requested_by=self.campaign.opener,
            requested_at=self.campaign.created_at,
            approved_by=approvers,
            promotion_id=promotion.pk,
            promoted_by=promotion.by.username if promotion.by else None,
            promoted_at=promotion.created_at,
            evidence_digest=promotion.digest,
            branch=stored.branch if stored else rollout.branch,
            approvals_needed=promotion.policy["approvals"],
            soak_hours=promotion.policy.get("soak_hours", 0),
            windows=promotion.policy.get("windows", ""),
            files=list(footprint.files),
            delivery="held" if footprint.files else "none",
        )
        self.changes.append(change)

    def _deliver(self, delivery: Delivery, approvers: list[str]) -> None:
        for pk in delivery.carries:
            if (change := self.current.get(pk)) and self._awaits(change, delivery):
                self.sent[change.promotion_id, change.environment_id] = delivery
                change.delivery, change.commit, change.pull_request = delivery.status, delivery.commit, delivery.url
                change.delivered_at = delivery.delivered_at
                if delivery.pull_state == Delivery.PullState.MERGED:
                    change.merge_asked_at, change.merged_by = delivery.merge_asked_at, delivery.merged_by
                change.delivered_untested = bool(change.exclusion and delivery.delivered_at)
                if change.promotion_id != delivery.promotion_id:
                    change.released_with, change.release_approved_by = delivery.promotion.stage.name, approvers

    def _awaits(self, change: Change, delivery: Delivery) -> bool:
        """Whether this delivery is the one that the change was waiting for.

        A later stage's delivery carries earlier changes along. It counts for those that had none of their own.
        """
        own = self.sent.get((change.promotion_id, change.environment_id))
        if own is None:
            return bool(change.files)
        if own.status != Delivery.Status.WITHDRAWN:
            return False
        if not own.commit and delivery.commit:
            return True
        return own.pk in self.withdrawn_at and self.withdrawn_at[own.pk] < delivery.promotion.created_at

    def follow(self) -> None:
        """Adds the times of merges, confirmations and reverts.

        A merge, a confirmation or a revert belongs to the environment's latest change before it.
        """
        latest_first: dict[int | None, list[Change]] = {}
        for change in reversed(self.changes):
            latest_first.setdefault(change.environment_id, []).append(change)
        for event in Event.objects.filter(campaign_id=self.campaign.pk, kind__in=_MILESTONES).order_by("pk"):
            earlier = [found for found in latest_first.get(event.environment_id, ()) if found.promoted_at <= event.at]
            if earlier:
                setattr(earlier[0], _MILESTONES[event.kind], event.at)
                earlier[0].merged_as_tested = event.data.get("as_tested", earlier[0].merged_as_tested)


def _take_verdict(change: Change, run: Run, reviews: list[Review]) -> None:
    change.run_id, change.verdict, change.passes = run.pk, run.verdict, run.passes
    change.waivers = []
    for review in reviews:
        if str(run.rollout_id) not in review.covers:
            continue
        waived = [blocker for blocker in run.blockers() if blocker.fingerprint in review.fingerprints]
        if waived:
            names = [
                f"{each.action} {each.subject}" + (f" (read by {each.read_by})" if each.read_by else "")
                for each in waived
            ]
            change.waivers.append(Waiver(review.by.username, review.comment, review.expires_at, names))
