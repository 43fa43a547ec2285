"""An operator's request to promote a stage."""

from campaigns import gate
from campaigns.access import Action
from campaigns.audit import chain
from campaigns.errors import Refused
from campaigns.facts import Facts
from campaigns.models import CampaignStage, Promotion, User
from campaigns.workflow import progress, release, run_queue
from campaigns.workflow.transaction import campaign_attempt


def promote(stage: CampaignStage, seen: str, *, by: User) -> Promotion | None:
    """`seen` is the evidence digest that was on the screen. Returns None if stale runs are planned again first."""
    campaign = stage.campaign
    with campaign_attempt(f"promote {stage}", campaign, by, Action.OPERATE):
        facts = Facts.load(campaign.pk)
        stage = facts.stage(stage.pk)
        verdict = gate.evaluate(facts, stage)
        if not verdict.is_only_stale:
            verdict.require_open()
        if seen != verdict.digest:
            raise Refused("The evidence changed since you loaded it. Read it again, then promote.")
        if verdict.stale:
            run_queue.add(campaign, verdict.stale)
            stage.promoter, stage.promoter_digest = by, seen
            stage.save()
            chain.record("stage.promotion_requested", stage, by=by, campaign=campaign, digest=seen)
            return None
        promotion = release.promote(facts, verdict, by=by)
        progress.advance(campaign.pk)
    return promotion
