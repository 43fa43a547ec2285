"""The open stage's gate as one person sees it: what holds it up, and what they may decide."""

from dataclasses import dataclass
from functools import cached_property

from campaigns import access
from campaigns.gate import evidence
from campaigns.gate.checks import CheckName, Gate
from campaigns.gate.facts import Facts
from campaigns.gate.rows import RolloutRow
from campaigns.models import CampaignStage, Event, Review, User
from campaigns.queries.blockers import SharedBlocker, SharedError, shared_blockers, shared_errors
from campaigns.queries.controls import Controls
from campaigns.queries.situation import Reviewers, Situation


@dataclass(frozen=True)
class GatePanel:
    gate: Gate
    controls: Controls
    situation: Situation
    reviewers: Reviewers
    review_obstacle: str  # why this person cannot review; empty if they can
    blockers: list[SharedBlocker]
    errors: list[SharedError]
    excludable: list[RolloutRow]
    dismissable: list[tuple[Review, str]]  # each rejection whose author cannot lift it, and why
    lapsed: list[tuple[Review, str]]  # each review that no longer stands, and why

    @property
    def stage(self) -> CampaignStage:
        return self.gate.stage

    @property
    def may_promote(self) -> bool:
        """Stale plans do not disable the button, since pressing it plans them again."""
        return self.controls.may_operate and (self.gate.is_open or self.gate.is_only_stale)

    @property
    def promotion_obstacle(self) -> str:
        """Why this person cannot promote. Empty if they can."""
        if self.may_promote:
            return ""
        if self.stage.promoter:
            return f"{self.stage.promoter} promotes it once the fresh plans agree."
        if not self.controls.may_operate:
            return (
                "It promotes itself."
                if self.stage.promotes_itself and self.gate.failing
                else "Only an operator promotes."
            )
        failing = len(self.gate.failing)
        return "1 check does not pass yet." if failing == 1 else f"{failing} checks do not pass yet."

    @property
    def may_review(self) -> bool:
        return not self.review_obstacle

    @property
    def shows_reviews(self) -> bool:
        """Some are needed, some were given, or this person could give one."""
        return bool(self.gate.approvals_needed or self.gate.decisions or self.lapsed or self.may_review)

    @property
    def may_approve(self) -> bool:
        return self.may_review and self.gate.passes(CheckName.PLANNED)

    @property
    def may_reject(self) -> bool:
        """Also where a plan ended without a verdict, but not while one is still awaited."""
        is_planning = self.situation.state == "running" and not self.gate.passes(CheckName.PLANNED)
        return self.may_review and not is_planning

    @property
    def waivers(self) -> list[Review]:
        return [review for review in self.gate.reviews if review.kind == Review.Kind.WAIVER]

    @cached_property
    def unwaived(self) -> list[SharedBlocker]:
        return [shared for shared in self.blockers if not shared.waiver]

    @property
    def may_waive(self) -> bool:
        return self.may_review and bool(self.unwaived)

    @property
    def awaited(self) -> list[User]:
        """Those who could still review it."""
        return self.reviewers.undecided(self.gate)

    @property
    def awaits_this_approval(self) -> bool:
        """Approval is the campaign's next step, and this person can give it."""
        return self.situation.step == "approve" and self.controls.user in self.awaited


def of(facts: Facts, gate: Gate, controls: Controls, situation: Situation, reviewers: Reviewers) -> GatePanel:
    return GatePanel(
        gate=gate,
        controls=controls,
        situation=situation,
        reviewers=reviewers,
        review_obstacle=access.review_obstacle(controls.user, gate.stage, facts.shapers),
        blockers=shared_blockers(gate),
        errors=shared_errors(gate),
        excludable=gate.tested + facts.awaited_by(gate.stage),
        dismissable=[
            (each, why) for each in gate.rejections if (why := evidence.disqualification(facts, each.by, gate.stage))
        ],
        lapsed=_lapsed(facts, gate),
    )


def _lapsed(facts: Facts, gate: Gate) -> list[tuple[Review, str]]:
    """Each person's last decision if it was dropped, and their last waiver if it was dropped or has expired."""
    own = [review for review in facts.reviews if review.stage_id == gate.stage.pk]
    decided = [review for review in own if review.kind in (Review.Kind.APPROVAL, Review.Kind.REJECTION)]
    waived = [review for review in evidence.in_force(facts, Review.Kind.WAIVER) if review in own]
    latest = [
        *{review.by_id: review for review in decided}.values(),
        *{review.by_id: review for review in waived}.values(),
    ]
    lapsed = [review for review in latest if review not in gate.reviews]
    events = Event.objects.filter(campaign_id=facts.campaign.pk, kind="review.dropped")
    reasons = dict(events.values_list("subject_id", "data__reason")) if lapsed else {}
    for review in lapsed:
        if review.expires_at and review.expires_at <= facts.now:
            reasons.setdefault(review.pk, f"It expired on {review.expires_at:%Y-%m-%d at %H:%M} UTC.")
        elif why := evidence.disqualification(facts, review.by, gate.stage):
            reasons[review.pk] = why
    return [(review, reasons[review.pk]) for review in lapsed if review.pk in reasons]
