"""What state a campaign is in, and who must act."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from campaigns import access
from campaigns.access import Action
from campaigns.gate import endings
from campaigns.gate.checks import CheckName, Gate, left_to_a_person, names, unseen
from campaigns.gate.facts import Facts
from campaigns.gate.rows import RolloutRow
from campaigns.models import Campaign, CampaignStage, DeliveryMode, Review, Run, User


@dataclass(frozen=True)
class Situation:
    state: str
    sentence: str
    needs: Action | None = None  # who must act
    step: str = ""  # what they must do


@dataclass(frozen=True)
class Reviewers:
    """Those who are granted a stage."""

    stage: CampaignStage
    able: list[User]
    barred: list[User]  # they shaped the change

    @property
    def lacking(self) -> int:
        """The approvals that nobody could give."""
        return max(0, self.stage.approvals - len(self.able))

    def undecided(self, gate: Gate) -> list[User]:
        decided = {review.by_id for review in gate.decisions}
        return [user for user in self.able if user.pk not in decided]


def of(facts: Facts, gate: Gate | None, *, undelivered: bool) -> Situation:
    campaign = facts.campaign
    if campaign.status == Campaign.Status.ABANDONED:
        return Situation(campaign.status, "This campaign is abandoned.")
    if not campaign.is_open:
        return Situation(campaign.status, f"This campaign is {campaign.status}. {endings.of(facts)}")
    if campaign.repository.scan_error:
        return Situation("error", "The branch cannot be read.", Action.ADMINISTER, "read")
    if campaign.revision_error:
        return Situation("error", "The revision could not be built.", Action.OPERATE, "build")
    if undelivered:
        return Situation("error", "A delivery failed. Mend the cause and retry it.", Action.OPERATE, "deliver")
    if campaign.revising_because:
        return Situation("running", "Editing pins and lock files.")
    if not facts.is_scanned:
        return Situation("running", "Looking for new environments.")
    if not facts.is_seen:
        return Situation("waiting", unseen(facts), Action.ADMINISTER, "look")
    now = _after_the_deliveries(facts) or (_at_the_gate(facts, gate) if gate else _after_the_gates(facts))
    if gate and gate.rejections and now.step != "answer":
        return replace(now, sentence=f"{now.sentence} {_rejected(gate)}")
    return now


def _after_the_deliveries(facts: Facts) -> Situation | None:
    """What was delivered and should not be merged comes before any gate."""
    delivered = [rollout for rollout in facts.rollouts if rollout.passage and rollout.passage.delivery_id]
    if drifted := [rollout for rollout in delivered if rollout.has_drifted]:
        sentence = f"What {names(drifted)} reads has changed since its delivery was tested."
        return Situation("blocked", sentence, Action.OPERATE, "withdraw")
    failing = [each for each in delivered if each.fails_anew and not each.was_cancelled]
    if failing:
        sentence = f"A later plan of {names(failing)} does not pass, and its delivery is not merged."
        return Situation("blocked", sentence, Action.OPERATE, "withdraw")
    return None


def _after_the_gates(facts: Facts) -> Situation:
    if not facts.rollouts:
        return Situation("blocked", "No environment uses what it upgrades any more.", Action.OPERATE, "retarget")
    return _with_the_team(facts, facts.rollouts) or Situation("running", "Every environment is done.")


def _with_the_team(facts: Facts, promoted: list[RolloutRow]) -> Situation | None:
    """What these still need, to be confirmed."""
    if unread := [rollout for rollout in promoted if rollout.error and not (rollout.is_done or rollout.exclusion)]:
        sentence = f"{names(unread)} cannot be read, so it cannot be confirmed."
        return Situation("error", sentence, Action.ADMINISTER, "mend_environment")
    if unmerged := [rollout for rollout in promoted if rollout.awaits_merge]:
        is_pull_request = facts.campaign.repository.delivery_mode not in (DeliveryMode.BRANCH, DeliveryMode.PUSH)
        if is_pull_request and all(rollout.stage.merges_itself for rollout in unmerged):
            return Situation("promoted", "Every stage is promoted, and waits for its merge.", step="await_merge")
        return Situation("promoted", "Every stage is promoted. Merge and apply what was delivered.", step="merge")
    if any(rollout.awaits_confirmation for rollout in promoted):
        return Situation("promoted", "Nothing is left to merge. Apply it, and a clean plan confirms it.", step="apply")
    return None


def planning(stage: str, statuses: Counter[str | None]) -> Situation | None:
    """None if no plan is under way. `statuses` counts the runs of the environments that the stage tests."""
    if not any(statuses[status] for status in Run.LIVE):
        return None
    done = statuses[Run.Status.FINISHED] + statuses[Run.Status.ERRORED]
    return Situation("running", f"Planning {stage}: {done} of {statuses.total()} done.")


def is_only_planning(facts: Facts, gate: Gate, now: Situation) -> bool:
    """Whether a count of the stage's runs tells the situation until the last has ended, whatever they find."""
    if now != planning(gate.stage.name, _statuses(gate)):
        return False
    may_be_rejected = any(review.kind == Review.Kind.REJECTION for review in facts.reviews)
    may_fail_anew = any(each.awaits_merge and each.run and each.run.is_live for each in facts.rollouts)
    return all(rollout.is_waiting for rollout in gate.tested) and not (may_be_rejected or may_fail_anew)


def _statuses(gate: Gate) -> Counter[str | None]:
    return Counter([rollout.run.status if rollout.run else None for rollout in gate.tested])


def _at_the_gate(facts: Facts, gate: Gate) -> Situation:
    stage, operator = gate.stage, Action.OPERATE
    statuses = _statuses(gate)
    if now := planning(stage.name, statuses):
        return now
    if statuses[Run.Status.ERRORED]:
        return Situation("error", f"{stage} is blocked: not every plan reached a verdict.", operator, "plan")
    if not gate.passes(CheckName.PLANNED):
        cancelled = [rollout for rollout in gate.tested if rollout.was_cancelled]
        sentence = (
            f"{stage} waits: the plan of {names(cancelled)} was cancelled."
            if cancelled
            else f"{stage} waits for plans."
        )
        return Situation("cancelled" if cancelled else "waiting", sentence, operator, "plan_cancelled")
    if not gate.passes(CheckName.UNCHANGED):
        return Situation("blocked", f"{stage} is blocked: the upgrade changes something there.", operator, "mend")
    if gate.rejections:
        return Situation("blocked", _rejected(gate), operator, "answer")
    if not gate.passes(CheckName.READERS):
        return Situation("waiting", f"{stage} waits. {facts.order_of_readers(stage).detail}")
    if not gate.passes(CheckName.APPROVED):
        return Situation("approval", f"{stage} {gate.outcome}. It waits for approval.", Action.REVIEW, "approve")
    if gate.is_open or gate.is_only_stale:
        return Situation(
            "ready", f"{stage} is ready to promote. {left_to_a_person(facts, gate)}".strip(), operator, "promote"
        )
    return _before_a_confirmation(facts, gate)


def _before_a_confirmation(facts: Facts, gate: Gate) -> Situation:
    earlier = [each for each in facts.rollouts if each.stage.position < gate.stage.position]
    held = facts.held()
    now = _with_the_team(facts, [each for each in earlier if each.pk not in held])
    if now and now.needs:
        return now
    # Fresh plans would not open it.
    obstacle = next(check for check in gate.failing if check.name != CheckName.FRESH)
    return Situation("waiting", f"{gate.stage} waits. {obstacle.detail}", step=now.step if now else "")


def _rejected(gate: Gate) -> str:
    return f"{gate.stage} was rejected by {names([review.by for review in gate.rejections])}."


def approvers() -> dict[int, list[User]]:
    """By the id of each stage in the settings, those who are granted it and have the role."""
    granted = defaultdict(list)
    for grant in User.approves.through.objects.select_related("user").order_by("user__username"):
        if access.may(grant.user, Action.REVIEW):
            granted[grant.stage_id].append(grant.user)
    return granted


def reviewers(facts: Facts, granted: dict[int, list[User]] | None = None) -> dict[int, Reviewers]:
    """By the id of each stage. `granted` spares loading the `approvers`."""
    granted = approvers() if granted is None else granted
    found = {}
    for stage in facts.stages:
        people = granted.get(stage.stage_id or 0, [])
        barred = [user for user in people if stage.approvals and user.pk in facts.shapers]
        found[stage.pk] = Reviewers(stage, [user for user in people if user not in barred], barred)
    return found


def needs(user: User, now: Situation, able: Sequence[str], awaited: Sequence[str]) -> bool:
    """`able` names those who may review the open stage, and `awaited` those of them who have not."""
    if now.needs is Action.REVIEW:
        return user.username in awaited if awaited else access.may(user, Action.ADMINISTER)
    if now.step == "mend" and user.username in able:  # they could waive it
        return True
    return now.needs is not None and access.may(user, now.needs)
