"""The named checks that a stage must pass. Pure functions of stored facts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from django.template.defaultfilters import pluralize

from campaigns.errors import Refused
from campaigns.gate import evidence, fleet_order, timing
from campaigns.gate.facts import Facts
from campaigns.gate.rows import RolloutRow, RunRow
from campaigns.models import CampaignStage, ExclusionKind, Review, RolloutState

_NAMES_SHOWN = 3
_CLOCKS_MAY_DIFFER = timedelta(minutes=5)


class CheckName(StrEnum):
    REVISION = "Revision is current"
    ORDER = "Earlier stages are done"
    FLEET = "Earlier stages have passed in every repository"
    PLANNED = "Every environment is planned"
    FRESH = "Plans are fresh"
    READERS = "Readers are planned after changed outputs"
    UNCHANGED = "The upgrade changes nothing"
    APPROVED = "Approved"
    SOAKED = "No soak time remains"
    WINDOW = "Inside a window"


@dataclass(frozen=True)
class Check:
    name: CheckName
    passes: bool
    detail: str  # for a failing check, what to do about it


@dataclass(frozen=True)
class Gate:
    stage: CampaignStage
    digest: str
    checks: list[Check]
    judged: list[RolloutRow]
    tested: list[RolloutRow]
    untested: list[RolloutRow]  # excluded, and delivered all the same because they are coupled
    stale: list[RolloutRow]
    decisions: list[Review]
    waivers: dict[int, list[Review]]
    waived: set[int]  # the ids of the rollouts whose every blocker is waived
    approvals_needed: int
    timing: timing.Timing

    @property
    def failing(self) -> list[Check]:
        return [check for check in self.checks if not check.passes]

    @property
    def is_open(self) -> bool:
        return not self.failing

    @property
    def is_only_stale(self) -> bool:
        return [check.name for check in self.failing] == [CheckName.FRESH]

    @property
    def waits_only_for_time(self) -> bool:
        """Nothing but the clock keeps it shut, if anything does. Stale plans need only be made again."""
        return all(check.name in (CheckName.FRESH, CheckName.SOAKED, CheckName.WINDOW) for check in self.failing)

    def passes(self, name: CheckName) -> bool:
        return all(check.name != name for check in self.failing)

    @property
    def reviews(self) -> list[Review]:
        return [*self.decisions, *{review.pk: review for found in self.waivers.values() for review in found}.values()]

    @property
    def rejections(self) -> list[Review]:
        return [review for review in self.decisions if review.kind == Review.Kind.REJECTION]

    @property
    def outcome(self) -> str:
        """What its plans came to, once none of them blocks it. It follows the stage's name in a sentence."""
        if not self.tested:
            return "has no plan, since every environment is excluded"
        if any(rollout.run and not rollout.run.passes for rollout in self.tested):
            return "has changes, which are waived"
        return "passes its plans"

    def require_open(self) -> None:
        if self.failing:
            raise Refused(f"{self.stage} cannot be promoted. " + " ".join(check.detail for check in self.failing))


def evaluate(facts: Facts, stage: CampaignStage) -> Gate:
    judged = facts.judged_by(stage)
    tested = [rollout for rollout in judged if not rollout.exclusion]
    planned = {rollout: run for rollout in tested if (run := rollout.run) and rollout.run_stands and run.is_finished}
    # A plan describes the state as it was when the plan began.
    oldest = facts.now - timedelta(hours=stage.max_run_age_hours)
    latest = facts.now + _CLOCKS_MAY_DIFFER
    stale = [rollout for rollout, run in planned.items() if not oldest <= (run.started_at or run.created_at) <= latest]
    digests = evidence.rollout_digests(facts.campaign, judged)
    digest = evidence.stage_digest(stage, digests.values())
    decisions = evidence.decisions(facts, stage, digest, tested)
    waivers = evidence.waivers(facts, tested, digests)
    waived = evidence.wholly_waived(tested, waivers)
    # An environment that could not be read may have files to deliver.
    may_deliver = any(each.files or (each.error and not each.exclusion) for each in judged)
    needed = stage.approvals if may_deliver else 0
    checks = [
        _revision(facts, judged),
        _order(facts, stage),
        *_fleet(facts, stage),
        _planned(tested, planned),
        _fresh(stage, stale),
        *_readers(facts, stage),
        _unchanged(tested, planned, waived),
        _approved(stage, needed, decisions),
    ]
    clock = timing.of(facts, stage)
    for name, answer in (CheckName.SOAKED, clock.soak), (CheckName.WINDOW, clock.window):
        if answer:
            checks.append(Check(name, answer.passes, answer.detail))
    untested = [rollout for rollout in judged if rollout.exclusion and rollout.files]
    return Gate(stage, digest, checks, judged, tested, untested, stale, decisions, waivers, waived, needed, clock)


def left_to_a_person(facts: Facts, gate: Gate) -> str:
    """Why an open gate does not promote itself. Empty if it may.

    Nothing goes out untested unless a person has seen that: neither what a rule did not take, nor a reader.
    """
    if not gate.stage.promotes_itself:
        return ""
    decided = ExclusionKind.REVIEW, ExclusionKind.IGNORED
    undecided = [rollout for rollout in gate.untested if rollout.exclusion_kind not in decided]
    if facts.campaign.rule_id and undecided and not gate.decisions:
        return f"It does not promote itself, since it would deliver {names(undecided)} untested."
    # An approval does not do here: it may be from when the reader still waited for the output.
    if unordered := facts.order_of_readers(gate.stage).unordered:
        return f"It does not promote itself, since {unordered[0]}"
    return ""


def names(rollouts: Sequence[object]) -> str:
    shown = ", ".join(str(rollout) for rollout in rollouts[:_NAMES_SHOWN])
    return f"{shown} and {len(rollouts) - _NAMES_SHOWN} more" if len(rollouts) > _NAMES_SHOWN else shown


def unseen(facts: Facts) -> str:
    seen_at = facts.campaign.repository.seen_at
    when = f"since {seen_at:%Y-%m-%d at %H:%M} UTC" if seen_at else "lately"
    return f"The branch has not been seen {when}, so it may have moved."


def _revision(facts: Facts, judged: list[RolloutRow]) -> Check:
    campaign = facts.campaign
    if not campaign.is_open:
        return Check(CheckName.REVISION, False, f"The campaign is {campaign.status}.")
    if campaign.repository.scan_error:
        return Check(CheckName.REVISION, False, "The branch cannot be read, so it may have moved. Mend the cause.")
    if campaign.revision_error:
        return Check(CheckName.REVISION, False, "The revision could not be built. Mend the cause and build it again.")
    if campaign.revision is None or campaign.revising_because or not all(rollout.is_current for rollout in judged):
        return Check(CheckName.REVISION, False, "Wait for the new revision.")
    if not facts.is_scanned:
        return Check(CheckName.REVISION, False, "Wait for the scan of the revision's commit.")
    if not facts.is_seen:
        return Check(CheckName.REVISION, False, f"{unseen(facts)} Wait for a worker to look at it.")
    return Check(CheckName.REVISION, True, f"Revision {campaign.revision.number}.")


def _order(facts: Facts, stage: CampaignStage) -> Check:
    earlier = [rollout for each in facts.stages if each.position < stage.position for rollout in facts.members(each)]
    if behind := next((rollout for rollout in earlier if rollout.is_waiting), None):
        return Check(CheckName.ORDER, False, f"Promote {behind.stage} first.")
    if stage.status != CampaignStage.Status.OPEN:
        return Check(CheckName.ORDER, False, f"It is {stage.status}, not open.")
    if not earlier:
        return Check(CheckName.ORDER, True, "This is the first stage.")
    if not stage.needs_confirmation:
        return Check(CheckName.ORDER, True, f"{earlier[-1].stage} is promoted.")
    return _confirmed(facts, [rollout for rollout in earlier if not rollout.exclusion])


def _confirmed(facts: Facts, earlier: list[RolloutRow]) -> Check:
    # A held rollout cannot be merged before this stage is promoted, so waiting for it would never end.
    held = facts.held()
    if waiting := [rollout for rollout in earlier if not rollout.is_done and rollout.pk not in held]:
        return Check(CheckName.ORDER, False, f"Merge and apply {names(waiting)}, and wait for the confirming plan.")
    if coupled := [rollout for rollout in earlier if rollout.pk in held]:
        return Check(
            CheckName.ORDER, True, f"Coupled to a later stage, so promoted and not confirmed: {names(coupled)}."
        )
    if overtaken := [rollout for rollout in earlier if rollout.state == RolloutState.OVERTAKEN]:
        return Check(CheckName.ORDER, True, f"Overtaken, so not confirmed: {names(overtaken)}.")
    return Check(CheckName.ORDER, True, "They are confirmed." if earlier else "Their environments are all excluded.")


def _fleet(facts: Facts, stage: CampaignStage) -> list[Check]:
    """The check of a fleet that keeps in step. Other campaigns have none."""
    if facts.holdups is None:
        return []
    return [Check(CheckName.FLEET, *fleet_order.check(stage, facts.stages, facts.holdups))]


def _planned(tested: list[RolloutRow], planned: dict[RolloutRow, RunRow]) -> Check:
    lacking = [rollout for rollout in tested if rollout not in planned]
    if failed := [rollout for rollout in lacking if rollout.run and rollout.run_stands and not rollout.run.is_live]:
        return Check(CheckName.PLANNED, False, f"No verdict for {names(failed)}. Plan again, or exclude it.")
    if lacking:
        return Check(CheckName.PLANNED, False, f"Wait for {names(lacking)}.")
    return Check(CheckName.PLANNED, True, f"{len(planned)} of {len(tested)} have a verdict.")


def _fresh(stage: CampaignStage, stale: list[RolloutRow]) -> Check:
    limit = f"{stage.max_run_age_hours} hour{pluralize(stage.max_run_age_hours)}"
    if stale:
        remedy = (
            "They are planned again before it promotes itself."
            if stage.promotes_itself
            else "Promote plans them again."
        )
        return Check(CheckName.FRESH, False, f"Not planned within the last {limit}: {names(stale)}. {remedy}")
    return Check(CheckName.FRESH, True, f"None is older than {limit}.")


def _readers(facts: Facts, stage: CampaignStage) -> list[Check]:
    """A campaign in which no environment reads a state has no such check."""
    if not facts.reads.has_readers:
        return []
    order = facts.order_of_readers(stage)
    return [Check(CheckName.READERS, order.passes, order.detail)]


def _unchanged(tested: list[RolloutRow], planned: dict[RolloutRow, RunRow], waived: set[int]) -> Check:
    not_passing = [rollout for rollout, run in planned.items() if not run.passes]
    if blocked := [rollout for rollout in not_passing if rollout.id not in waived]:
        advice = "Change the target, add a fix, or have an approver waive the findings."
        return Check(CheckName.UNCHANGED, False, f"The upgrade changes {names(blocked)}. {advice}")
    if len(planned) < len(tested):
        return Check(CheckName.UNCHANGED, False, "Not proved until every plan has a verdict.")
    if not_passing:
        return Check(CheckName.UNCHANGED, True, f"Except as waived in {names(not_passing)}.")
    return Check(CheckName.UNCHANGED, True, "Every plan passes." if tested else "Every environment is excluded.")


def _approved(stage: CampaignStage, needed: int, decisions: list[Review]) -> Check:
    if rejecters := [str(review.by) for review in decisions if review.kind == Review.Kind.REJECTION]:
        advice = "That stands until they approve, or the upgrade or its findings change."
        return Check(CheckName.APPROVED, False, f"Rejected by {', '.join(rejecters)}. {advice}")
    if (lacking := needed - len(decisions)) > 0:
        who = "from someone who did not shape the change"
        return Check(CheckName.APPROVED, False, f"It needs {lacking} more approval{pluralize(lacking)}, {who}.")
    approvers = ", ".join(str(review.by) for review in decisions)
    if approvers:
        return Check(CheckName.APPROVED, True, f"By {approvers}.")
    why = "It has nothing to deliver, so it" if stage.approvals else "This stage"
    return Check(CheckName.APPROVED, True, f"{why} needs no approval.")
