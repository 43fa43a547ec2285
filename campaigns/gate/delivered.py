"""A delivery after its promotion: whether it is still what the gate let out, and whether Lockstep may merge it."""

from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from typing import Any

from django.db.models import Max, Q

from campaigns.gate import evidence, rows, timing
from campaigns.gate import outline as outlines
from campaigns.gate.checks import names
from campaigns.gate.facts import Facts
from campaigns.gate.outline import Outline
from campaigns.gate.rows import RolloutRow
from campaigns.models import CampaignStage, Delivery, Passage, PullRequest, Review, RolloutState
from campaigns.models.stage import strictest
from runners.words import counted


@dataclass(frozen=True)
class Delivered:
    delivery: Delivery
    outline: Outline
    carried: list[RolloutRow]

    @property
    def stage(self) -> CampaignStage:
        return self.outline.stage(self.delivery.promotion.stage_id)

    @property
    def own(self) -> list[RolloutRow]:
        """Those that wait for this delivery. The others ride along, or are merged."""
        return [each for each in self.carried if each.awaits_merge and each.delivery_id == self.delivery.pk]


def load(delivery_id: int) -> Delivered:
    delivery = Delivery.objects.select_related("promotion__stage", "patch").get(pk=delivery_id)
    outline = outlines.load(delivery.promotion.stage.campaign_id)
    return Delivered(delivery, outline, rows.affected({each.pk: each for each in outline.stages}, delivery.carries))


def fault(known: Delivered) -> str:
    """Why nobody should merge it. Empty if the gate's word holds."""
    campaign = known.outline.campaign
    if known.delivery.note:
        return f"Withdrawn. {known.delivery.note}"
    if not campaign.is_open:
        return f"The campaign is {campaign.status}."
    return _fault_of(known.carried)


def _fault_of(rollouts: list[RolloutRow]) -> str:
    if drifted := [each for each in rollouts if each.has_drifted]:
        return f"What {names(drifted)} reads has changed since it was tested."
    if unread := [each for each in rollouts if each.awaits_merge and each.error and not each.exclusion]:
        return f"{names(unread)} cannot be read any more."
    if failing := [each for each in rollouts if each.fails_anew and not each.was_cancelled]:
        return f"A later plan of {names(failing)} does not pass."
    return ""


def doubt(known: Delivered) -> str:
    """Why Lockstep cannot tell just now whether the gate's word holds. Empty if it can."""
    outline, campaign = known.outline, known.outline.campaign
    if campaign.repository.scan_error or not outline.is_seen:
        return "Lockstep has not seen the base branch lately."
    if campaign.revision_error:
        return "The campaign's new revision could not be built."
    if campaign.revising_because or not outline.is_scanned:
        return "Lockstep is reading a change to the branch or the campaign."
    # A status belongs to a commit, so a green would show on that request too.
    delivery = known.delivery
    copies = PullRequest.objects.filter(
        repository=campaign.repository, state=PullRequest.State.OPEN, head_commit=delivery.attempted_commit
    )
    if copy := copies.exclude(base_branch=delivery.patch.branch).exclude(number=delivery.number).first():
        return f"Pull request {copy.number} takes this commit to another branch, which the gate did not test."
    return ""


class Move(Enum):
    WAIT = auto()
    WITHDRAW = auto()  # so that its stage goes through the gate again, on the branch as it is
    PLAN = auto()
    MERGE = auto()


@dataclass(frozen=True)
class Step:
    move: Move
    reason: str = ""


def is_to_merge_itself(delivery: Delivery) -> bool:
    """It was promoted under that policy, and is still wanted."""
    is_wanted = delivery.status == Delivery.Status.DELIVERED and not delivery.note
    return is_wanted and bool(delivery.promotion.policy.get("merges_itself"))


def next_step(known: Delivered) -> Step:
    """For a delivery that is to merge itself, leaving aside what the forge says."""
    policy = _policy(known)
    if not policy["merges_itself"]:
        return Step(Move.WAIT, f"{known.stage} no longer merges itself, so your team merges this.")
    if not known.own:
        return Step(Move.WAIT, "Nothing waits for it any more.")
    if why := doubt(known):
        return Step(Move.WAIT, why)
    # Not for what rides along, which a new delivery would carry again.
    if why := _fault_of(known.own) or _outdated(known) or _lost_review(known, policy):
        return Step(Move.WITHDRAW, why)
    if why := _earlier_to_come(known) or _earlier_unproved(known, policy):
        return Step(Move.WAIT, why)
    if not (window := timing.window(policy["windows"], known.outline.now)).passes:
        return Step(Move.WAIT, window.detail)
    if cancelled := [each for each in known.own if each.was_cancelled]:
        return Step(Move.WAIT, f"The plan of {names(cancelled)} was cancelled. Plan it again.")
    if unplanned := to_plan(known):
        return Step(Move.PLAN, f"It waits for a fresh plan of {names(unplanned)}.")
    return Step(Move.MERGE)


def to_plan(known: Delivered) -> list[RolloutRow]:
    """Those without a fresh verdict. A pull request can wait for days, while the state moves on."""
    now, longest = known.outline.now, timedelta(hours=_policy(known)["max_run_age_hours"])
    return [
        rollout
        for rollout in known.own
        if not rollout.exclusion
        and not ((run := rollout.run) and run.is_finished and now - (run.started_at or run.created_at) <= longest)
    ]


def _policy(known: Delivered) -> dict[str, Any]:
    """A promotion keeps its policy, but a merge is a later act, and a change since then can only hold it back."""
    stage = known.stage
    binding = [each for each in known.outline.stages if each is stage or each.pk in stage.bound_by]
    return strictest([known.delivery.promotion.policy, *(each.stage.policy() for each in binding if each.stage)])


def _outdated(known: Delivered) -> str:
    """Nobody looks at this merge, so it needs the very files and settings that were planned."""
    planned = dict(Passage.objects.filter(delivery=known.delivery).values_list("pk", "run__inputs_digest"))
    for rollout in known.own:
        has_same_files = rollout.passage and rollout.footprint_digest == rollout.passage.footprint_digest
        has_same_inputs = planned.get(rollout.pk) in (None, rollout.inputs_digest)
        if not (has_same_files and has_same_inputs and rollout.branch == known.delivery.patch.branch):
            return f"{rollout} changed after it was planned."
    # Its commit still holds the edits of those that rode along, which must do nothing now.
    if len(known.carried) < len(known.delivery.carries):
        return "It carries files of an environment that the upgrade no longer affects."
    for rollout in known.carried:
        if not rollout.awaits_merge and rollout.passage and rollout.contents_digest != rollout.passage.contents_digest:
            return f"{rollout}, whose files it carries too, has changed since its merge."
    return ""


def _lost_review(known: Delivered, policy: dict[str, Any]) -> str:
    """The gate would not take these reviews today, though it did at the promotion."""
    facts = Facts.of(known.outline, known.carried)
    used = set(known.delivery.promotion.reviews.values_list("pk", flat=True))
    counting = [
        review
        for review in evidence.in_force(facts, Review.Kind.APPROVAL, Review.Kind.WAIVER)
        if review.pk in used
        and (review.expires_at is None or review.expires_at > facts.now)
        and not evidence.disqualification(facts, review.by, review.stage)
    ]
    if any(each.pk in used and each.kind == Review.Kind.WAIVER and each not in counting for each in facts.reviews):
        return "A waiver that it was promoted with has ended."
    if sum(review.kind == Review.Kind.APPROVAL for review in counting) < policy["approvals"]:
        return f"It no longer has the {counted(policy['approvals'], 'approval')} that {known.stage} needs."
    return ""


def _earlier_to_come(known: Delivered) -> str:
    """Each stage is merged by its own pull request, under its own policy and in its turn."""
    position = known.stage.position
    unpromoted = Q(state=RolloutState.WAITING, stage__position__lt=position)
    unmerged = Q(state=RolloutState.PROMOTED, passage__delivery__promotion__stage__position__lt=position)
    earlier = known.outline.affected().filter(unpromoted | unmerged).order_by("stage__position")
    if name := earlier.values_list("stage__name", flat=True).first():
        return f"It goes after {name}, which is not merged yet."
    if riding := [each for each in known.carried if each.awaits_merge and each.delivery_id != known.delivery.pk]:
        return f"It also carries {names(riding)}, whose own delivery goes first."
    return ""


def _earlier_unproved(known: Delivered, policy: dict[str, Any]) -> str:
    """The gate saw to this, but an earlier stage may have been merged anew since, or the policy may ask for more."""
    if not (policy["waits_for_confirmation"] or policy["soak_hours"]):
        return ""
    earlier = known.outline.affected().filter(stage__position__lt=known.stage.position, exclusion="")
    # Those that were held for this stage, or for a later one, could not go first.
    earlier = earlier.exclude(passage__delivery__promotion__stage__position__gte=known.stage.position)
    unconfirmed = earlier.filter(state__in=(RolloutState.MERGED, RolloutState.NOTHING_TO_MERGE))
    if name := unconfirmed.order_by("stage__position").values_list("stage__name", flat=True).first():
        return f"It goes after {name}, which is not confirmed yet."
    if policy["soak_hours"] and (since := earlier.aggregate(last=Max("passage__confirmed_at"))["last"]):
        soak = timing.soak_since(since, policy["soak_hours"], known.outline.now)
        return "" if soak.passes else soak.detail
    return ""
