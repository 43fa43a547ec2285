"""Editing the stages and their policies."""

from campaigns.access import Action
from campaigns.audit import chain
from campaigns.errors import Refused
from campaigns.models import Campaign, CampaignStage, Stage, User
from campaigns.workflow.steps import comparison_runs, policies, progress
from campaigns.workflow.transaction import attempt


def open_campaigns(stage: Stage) -> list[Campaign]:
    """Those that a change to the stage's policy can reach: it is still to be promoted, or binds one that is."""
    rows = CampaignStage.objects.filter(campaign__status=Campaign.Status.OPEN).select_related("campaign__repository")
    own = {row.pk for row in rows if stage.pk and row.stage_id == stage.pk}
    unpromoted = (row for row in rows if row.status != CampaignStage.Status.PROMOTED)
    reached = {row.campaign for row in unpromoted if not own.isdisjoint([row.pk, *row.bound_by])}
    return sorted(reached, key=lambda campaign: campaign.pk)


def save(stage: Stage, *, by: User) -> Stage:
    with attempt("save a stage", stage, by, Action.ADMINISTER):
        stage.save()
        chain.record("stage.saved", stage, by=by, position=stage.position, queue=stage.queue, policy=stage.policy())
        comparison_runs.follow_stage(stage)
        for campaign in open_campaigns(stage):
            if policies.refresh(campaign, list(campaign.stages.select_related("stage")), by):
                progress.advance(campaign.pk)
    return stage


def remove(stage: Stage, *, by: User) -> None:
    with attempt("remove a stage", stage, by, Action.ADMINISTER):
        if stage.environments.exists() or stage.variable_set.exists() or stage.command_set.exists():
            raise Refused(f"{stage} has environments, variables or commands. Move or remove them first.")
        if stage.frozen.filter(campaign__status=Campaign.Status.OPEN).exists():
            raise Refused(f"An open campaign goes through {stage}. Finish or abandon it first.")
        if Stage.objects.count() == 1:
            raise Refused("A campaign needs at least one stage.")
        chain.record("stage.removed", stage, by=by)
        stage.delete()
