"""All that a campaign's gates depend on, read from the database in a fixed number of queries."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

from django.utils import timezone

from campaigns import coupling
from campaigns.models import Campaign, CampaignStage, Review, Rollout


@dataclass(frozen=True)
class Facts:
    campaign: Campaign
    stages: list[CampaignStage]
    rollouts: list[Rollout]  # those affected
    reviews: list[Review]
    shapers: frozenset[int]
    now: datetime

    @classmethod
    def load(cls, campaign_id: int) -> Self:
        campaign = Campaign.objects.select_related("revision", "repository", "created_by").get(pk=campaign_id)
        stages = {stage.pk: stage for stage in campaign.stages.select_related("stage", "promoter")}
        affected = campaign.rollouts.filter(affected=True).select_related("environment", "run").defer("run__content")
        rollouts = list(affected.order_by("stage__position", "environment__name"))
        reviews = list(Review.objects.filter(stage__campaign=campaign).select_related("by"))
        for rollout in rollouts:
            rollout.stage = stages[rollout.stage_id]
        for review in reviews:
            review.stage = stages[review.stage_id]
        shapers = frozenset(campaign.shapers.values_list("pk", flat=True))
        return cls(campaign, list(stages.values()), rollouts, reviews, shapers, timezone.now())

    def stage(self, pk: int) -> CampaignStage:
        return next(stage for stage in self.stages if stage.pk == pk)

    @property
    def open_stage(self) -> CampaignStage | None:
        return next((stage for stage in self.stages if stage.status == CampaignStage.Status.OPEN), None)

    def members(self, stage: CampaignStage) -> list[Rollout]:
        return [rollout for rollout in self.rollouts if rollout.stage_id == stage.pk]

    @cached_property
    def groups(self) -> list[list[Rollout]]:
        """Rollouts that are delivered together, each group in the order of the stages."""
        return coupling.groups(self.rollouts, lambda rollout: [(rollout.branch, file) for file in rollout.files])

    def released_by(self, stage: CampaignStage) -> list[list[Rollout]]:
        """The groups that wait for this stage's promotion and for no other."""
        return [
            group
            for group in self.groups
            if {rollout.stage_id for rollout in group if rollout.promotion_id is None} == {stage.pk}
        ]

    def awaited_by(self, stage: CampaignStage) -> list[Rollout]:
        """The merged rollouts of earlier stages whose confirmation this stage waits for."""
        earlier = [r for r in self.rollouts if stage.waits_for_confirmation and r.stage.position < stage.position]
        return [rollout for rollout in earlier if rollout.merged_at and not (rollout.confirmed_at or rollout.exclusion)]

    def judged_by(self, stage: CampaignStage) -> list[Rollout]:
        """The stage's unpromoted rollouts, and those of other stages whose held files it would release."""
        own = [rollout for rollout in self.members(stage) if rollout.promotion_id is None]
        return own + [rollout for group in self.released_by(stage) for rollout in group if rollout.promotion_id]
