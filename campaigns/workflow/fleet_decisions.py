"""One review or promotion of a stage in every repository of a fleet.

It is the command for a single campaign, given once in each. `seen` has each evidence digest that was on the screen, by
the campaign's id. A campaign that refuses keeps no other from being covered.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from campaigns.access import Action
from campaigns.audit import chain
from campaigns.errors import Forbidden, Refused
from campaigns.gate import checks
from campaigns.gate.facts import Facts
from campaigns.models import Campaign, CampaignStage, Fleet, Promotion, Review, User
from campaigns.workflow import promotions, reviews
from campaigns.workflow.fleets import fleet_attempt
from runners.words import listed

Outcome = Review | Promotion | None  # None while a promotion waits for fresh plans
_MOST_REASONS = 3


@dataclass
class Coverage:
    covered: dict[Campaign, Outcome] = field(default_factory=dict)
    not_covered: dict[Campaign, Refused] = field(default_factory=dict)

    def reasons(self) -> list[str]:
        """A sentence for each reason, with the repositories that it left out."""
        names: dict[str, list[str]] = {}
        for campaign, refusal in self.not_covered.items():
            names.setdefault(str(refusal), []).append(campaign.repository.name)
        return [f"{listed(found, 10)}: {reason}" for reason, found in names.items()]


class _Unconcerned(Exception):
    """The decision is about nothing in this campaign."""


def approve(fleet: Fleet, stage: str, seen: Mapping[int, str], comment: str = "", *, by: User) -> Coverage:
    return _in_each(fleet, stage, seen, "approve", by, lambda row, digest: reviews.approve(row, digest, comment, by=by))


def reject(fleet: Fleet, stage: str, seen: Mapping[int, str], comment: str, *, by: User) -> Coverage:
    return _in_each(fleet, stage, seen, "reject", by, lambda row, digest: reviews.reject(row, digest, comment, by=by))


def promote(fleet: Fleet, stage: str, seen: Mapping[int, str], *, by: User) -> Coverage:
    return _in_each(fleet, stage, seen, "promote", by, lambda row, digest: promotions.promote(row, digest, by=by))


def waive(
    fleet: Fleet,
    stage: str,
    seen: Mapping[int, str],
    fingerprints: Collection[str],
    reason: str,
    expires_at: datetime,
    *,
    by: User,
) -> Coverage:
    """Each campaign's waiver is of those of the findings that it has."""

    def decide(row: CampaignStage, digest: str) -> Review:
        facts = Facts.load(row.campaign_id)
        gate = checks.evaluate(facts, facts.stage(row.pk))
        runs = [rollout.run for rollout in gate.tested if rollout.run and rollout.run_stands]
        own = {blocker.fingerprint for run in runs for blocker in run.blockers()}.intersection(fingerprints)
        if not own and gate.digest == digest:
            raise _Unconcerned
        return reviews.waive(row, digest, own, reason, expires_at, by=by)

    return _in_each(fleet, stage, seen, "waive", by, decide)


_EVENTS = {
    "approve": "fleet.approved",
    "reject": "fleet.rejected",
    "waive": "fleet.waived",
    "promote": "fleet.promoted",
}


def _in_each(
    fleet: Fleet,
    stage: str,
    seen: Mapping[int, str],
    verb: str,
    by: User,
    decide: Callable[[CampaignStage, str], Outcome],
) -> Coverage:
    """Refuses if it covers nothing. Each campaign has a transaction of its own, so workers go on in between."""
    with fleet_attempt(f"{verb} {stage}", fleet, by, Action.OPERATE if verb == "promote" else Action.REVIEW):
        found = CampaignStage.objects.filter(campaign__fleet=fleet, name=stage)
        rows = list(found.select_related("campaign__repository").order_by("campaign__repository__name"))
        if strangers := seen.keys() - {row.campaign_id for row in rows}:
            raise Refused(f"Campaign {min(strangers)} is not in this fleet, or has no stage {stage}.")
    coverage = Coverage()
    for row in rows:
        campaign = row.campaign
        is_pending = campaign.is_open and row.status in (CampaignStage.Status.WAITING, CampaignStage.Status.OPEN)
        if not (is_pending or campaign.pk in seen):
            continue
        try:
            if campaign.set_aside:
                raise Refused("It is set aside, so it is decided on its campaign's own page.")
            if campaign.pk not in seen:
                raise Refused(_unseen(row))
            coverage.covered[campaign] = decide(row, seen[campaign.pk])
        except Refused as refusal:
            coverage.not_covered[campaign] = refusal
        except _Unconcerned:
            continue
    _record(fleet, stage, verb, coverage, seen, by)
    return coverage


def _unseen(row: CampaignStage) -> str:
    if row.status == CampaignStage.Status.OPEN:
        return "The decision did not name it."
    return f"It has not reached {row}."


def _record(fleet: Fleet, stage: str, verb: str, coverage: Coverage, seen: Mapping[int, str], by: User) -> None:
    if not coverage.covered:
        tried = [refusal for campaign, refusal in coverage.not_covered.items() if campaign.pk in seen]
        is_forbidden = tried and all(isinstance(refusal, Forbidden) for refusal in tried)
        why = " ".join(coverage.reasons()[:_MOST_REASONS]) or f"None has anything in {stage} that this is about."
        message = f"No repository was covered. {why}"
        chain.record("refused", fleet, by=by, attempt=f"{verb} {stage}", reason=message)
        raise (Forbidden if is_forbidden else Refused)(message)
    chain.record(
        _EVENTS[verb],
        fleet,
        by=by,
        stage=stage,
        covered={campaign.pk: seen[campaign.pk] for campaign in coverage.covered},
        planning_again=[campaign.pk for campaign, outcome in coverage.covered.items() if outcome is None],
        not_covered={campaign.pk: str(refusal) for campaign, refusal in coverage.not_covered.items()},
    )
