"""All that a campaign's gates depend on, read from the database in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Self

from campaigns.gate import coupling, fleet_order, fleet_soak, outline, read_facts, read_order, rows
from campaigns.gate.outline import Outline
from campaigns.gate.rows import RolloutRow
from campaigns.models import Campaign, CampaignStage, Review, User

_STAGE_ID = attrgetter("stage_id")


@dataclass(frozen=True)
class Facts(Outline):
    rollouts: list[RolloutRow]  # those affected
    reviews: list[Review]
    shapers: frozenset[int]
    grants: frozenset[tuple[int, int]]  # each person's id with that of a stage which they are granted
    holdups: list[fleet_order.Holdup] | None  # of its fleet; None unless it is in one that keeps in step
    fleet_confirmations: fleet_soak.Confirmations
    reads: read_facts.ReadFacts

    @classmethod
    def load(cls, campaign_id: int) -> Self:
        return cls.of(outline.load(campaign_id))

    @classmethod
    def of(cls, known: Outline, rollouts: list[RolloutRow] | None = None) -> Self:
        """Adds the rest to an outline, whose campaign and stages it shares. `rollouts` spares loading them."""
        return cls.of_each([known], rollouts)[0]

    @classmethod
    def of_each(cls, outlines: Sequence[Outline], rollouts: list[RolloutRow] | None = None) -> list[Self]:
        """As `of` for each, in no more queries than for one."""
        stages = {stage.pk: stage for known in outlines for stage in known.stages}
        own_rollouts: dict[int, list[RolloutRow]] = defaultdict(list)
        reviews, shapers = defaultdict(list), defaultdict(set)
        for stage_id, members in groupby(rows.affected(stages) if rollouts is None else rollouts, _STAGE_ID):
            own_rollouts[stages[stage_id].campaign_id] += members
        for review in Review.objects.filter(stage__in=stages).select_related("by"):
            review.stage = stages[review.stage_id]
            reviews[review.stage.campaign_id].append(review)
        campaigns = [known.campaign for known in outlines]
        shaped = Campaign.shapers.through.objects.filter(campaign__in=campaigns)
        for campaign_id, user_id in shaped.values_list("campaign", "user"):
            shapers[campaign_id].add(user_id)
        grants = frozenset(User.approves.through.objects.values_list("user", "stage"))
        holdups = fleet_order.of_each(campaigns)
        confirmations = fleet_soak.of_each(outlines)
        reads = read_facts.of_each(outlines)
        return [
            cls(
                campaign=known.campaign,
                stages=known.stages,
                bases=known.bases,
                now=known.now,
                rollouts=own_rollouts[known.campaign.pk],
                reviews=reviews[known.campaign.pk],
                shapers=frozenset(shapers[known.campaign.pk]),
                grants=grants,
                holdups=holdups.get(known.campaign.pk),
                fleet_confirmations=confirmations.get(known.campaign.pk, {}),
                reads=reads[known.campaign.pk],
            )
            for known in outlines
        ]

    def members(self, stage: CampaignStage) -> list[RolloutRow]:
        """The stage's rollouts that wait for its gate, or have passed it."""
        return [each for each in self._by_stage[stage.pk] if each.is_waiting or each.passage]

    @cached_property
    def _by_stage(self) -> dict[int, list[RolloutRow]]:
        found: dict[int, list[RolloutRow]] = {stage.pk: [] for stage in self.stages}
        for stage_id, rollouts in groupby(self.rollouts, _STAGE_ID):
            found[stage_id] += rollouts
        return found

    def in_state(self, state: str) -> list[RolloutRow]:
        return [rollout for rollout in self.rollouts if rollout.state == state]

    @cached_property
    def groups(self) -> list[list[RolloutRow]]:
        """Rollouts that are delivered together, each group in the order of the stages."""
        return coupling.groups(self.rollouts, lambda rollout: [(rollout.branch, file) for file in rollout.files])

    @cached_property
    def coupled(self) -> list[list[RolloutRow]]:
        """The groups that have several members. Most campaigns have none, which is quicker to see."""
        files = [file for rollout in self.rollouts for file in rollout.files]
        return [] if len(set(files)) == len(files) else [group for group in self.groups if len(group) > 1]

    def held(self) -> dict[int, RolloutRow]:
        """The rollouts, by id, whose group has a member that is not promoted. None of them may be delivered."""
        waiting = [group for group in self.groups if any(member.is_waiting for member in group)]
        return {rollout.pk: rollout for group in waiting for rollout in group}

    def let_out_by(self, stage: CampaignStage) -> list[RolloutRow]:
        """Those that it judges and whose group waits for no other stage."""
        held = {rollout.id for group in self.coupled if _awaited_stages(group) - {stage.pk} for rollout in group}
        return [rollout for rollout in self.judged_by(stage) if rollout.id not in held]

    def awaited_by(self, stage: CampaignStage) -> list[RolloutRow]:
        """The merged rollouts of earlier stages whose confirmation this stage waits for."""
        if not stage.needs_confirmation:
            return []
        earlier = [rollout for rollout in self.rollouts if rollout.stage.position < stage.position]
        return [rollout for rollout in earlier if rollout.awaits_confirmation]

    def judged_by(self, stage: CampaignStage) -> list[RolloutRow]:
        """The stage's unpromoted rollouts, and those of other stages whose held files it would let out.

        Readers that wait for a later promotion of the stage are left out.
        """
        own = [rollout for rollout in self.members(stage) if rollout.is_waiting]
        unblocked = (group for group in self.coupled if _awaited_stages(group) == {stage.pk})
        found = own + [rollout for group in unblocked for rollout in group if not rollout.is_waiting]
        deferred = self.order_of_readers(stage).deferred
        return [rollout for rollout in found if rollout.id not in deferred] if deferred else found

    def order_of_readers(self, stage: CampaignStage) -> read_order.Order:
        if stage.position not in self._read_orders:
            self._read_orders[stage.position] = read_order.of(self.reads, stage.position)
        return self._read_orders[stage.position]

    @cached_property
    def _read_orders(self) -> dict[int, read_order.Order]:
        return {}


def _awaited_stages(group: list[RolloutRow]) -> set[int]:
    return {rollout.stage_id for rollout in group if rollout.is_waiting}
