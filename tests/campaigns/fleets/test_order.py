"""No repository's stage is promoted until the earlier ones have passed in all."""

import pytest

from campaigns.errors import Forbidden, Refused
from campaigns.gate.checks import CheckName
from campaigns.models import CampaignStage, Event, Promotion, RolloutState
from campaigns.queries import fingerprints
from campaigns.workflow import campaigns, fleet_decisions, fleets
from campaigns.workflow.steps import progress
from runners.spec import Upgrade
from tests.support.staged import RANDOM, destructive, freeze, person

TWO = ("dev", "prod")
NEWER = Upgrade(RANDOM.kind, RANDOM.source, "3.9.1")


def fleet_check(member, stage):
    return next(check for check in member.gate(stage).checks if check.name == CheckName.FLEET)


def test_a_stage_waits_for_the_earlier_one_in_every_repository(staged_fleet):
    it = first, second = staged_fleet(TWO, TWO)
    first.walk_to("prod").approve("prod")
    before = fingerprints.of([first.pk])

    assert first.failing("prod") == [CheckName.FLEET]
    with pytest.raises(Refused, match=rf"dev has not passed in {second.repository} \(not promoted\)"):
        first.promote("prod")

    second.walk_to("prod")
    assert fingerprints.of([first.pk]) != before
    assert first.promote("prod")
    assert it.fleet.is_open


def test_a_repository_without_the_earlier_stage_waits_too(staged_fleet):
    first, second = staged_fleet(["prod"], ["dev"])
    first.walk_to("prod").approve("prod")
    assert first.failing("prod") == [CheckName.FLEET]
    second.plan()
    second.promote("dev")
    assert first.failing("prod") == []


def test_a_repository_whose_revision_is_not_built_holds_the_others_up(staged_fleet):
    first, second = staged_fleet(TWO, TWO, build=False)
    first.build()
    first.walk_to("prod")
    assert f"{second.repository} (revision is being built)" in fleet_check(first, "prod").detail


def test_a_stage_that_needs_confirmation_needs_it_everywhere(staged_fleet):
    first, second = staged_fleet(["prod"], TWO)
    freeze(CampaignStage.objects.filter(name="prod"), waits_for_confirmation=True)
    second.walk_to("prod")
    assert f"{second.repository} (not confirmed)" in fleet_check(first, "prod").detail
    second.campaign.rollouts.filter(environment__name="dev").update(state=RolloutState.CONFIRMED)
    assert fleet_check(first, "prod").passes


def test_a_fleet_that_does_not_keep_in_step_has_no_such_check(staged_fleet):
    first, _ = staged_fleet(TWO, TWO, in_step=False)
    first.walk_to("prod").approve("prod")
    assert CheckName.FLEET not in [check.name for check in first.gate("prod").checks]
    assert first.promote("prod")


def test_only_an_approver_who_did_not_shape_it_sets_a_repository_aside(staged_fleet, operator, approver):
    first, second = staged_fleet(TWO, TWO)
    second.plan({"dev": destructive()})
    first.walk_to("prod")
    operator.roles = ["operator", "approver"]
    operator.approves.set(approver.approves.all())
    for someone in operator, person("vic", "viewer"), person("una", "approver", approves=()):
        with pytest.raises(Forbidden):
            fleets.set_aside(second.campaign, "It is being retired", by=someone)
    with pytest.raises(Refused, match="Give a reason"):
        fleets.set_aside(second.campaign, " ", by=approver)
    assert not fleet_check(first, "prod").passes

    fleets.set_aside(second.campaign, "It is being retired", by=approver)
    assert fleet_check(first, "prod").passes
    assert Event.objects.get(kind="campaign.set_aside").data["reason"] == "It is being retired"

    fleets.take_back(second.campaign, "It stays", by=approver)
    assert not fleet_check(first, "prod").passes


def test_abandoning_a_campaign_is_no_way_round_an_approver(staged_fleet, operator):
    first, second = staged_fleet(TWO, TWO)
    first.walk_to("prod")
    campaigns.abandon(second.campaign, "Too red", by=operator)
    assert "(abandoned)" in fleet_check(first, "prod").detail


def test_stages_that_promote_themselves_move_on_with_nobody_looking(staged_fleet, approver):
    it = first, second, third = staged_fleet(TWO, TWO, ["prod"])
    freeze(CampaignStage.objects.all(), promotes_itself=True)
    for member in first, first, third:
        member.plan()
    fleet_decisions.approve(it.fleet, "prod", it.seen("prod", first, third), by=approver)
    it.wake()
    assert Promotion.objects.filter(stage__name="prod").count() == 0

    second.plan()
    it.wake()
    assert {each.stage.campaign_id for each in Promotion.objects.filter(stage__name="prod")} == {first.pk, third.pk}


def test_a_fleet_ends_with_its_last_campaign(staged_fleet):
    it = staged_fleet(["dev"], ["dev"])
    for member in it:
        assert it.fleet.is_open
        member.plan()
        member.promote("dev")
        member.campaign.rollouts.update(state=RolloutState.CONFIRMED)
        progress.advance(member.pk)
    assert it.fleet.status == "complete"


def test_targets_change_for_the_whole_fleet_or_not_at_all(staged_fleet, operator):
    it = first, _ = staged_fleet(TWO, TWO)
    with pytest.raises(Refused, match="The fleet takes every repository to"):
        campaigns.retarget(first.campaign, [NEWER], by=operator)
    fleets.retarget(it.fleet, [NEWER], {}, by=operator)
    assert {member.campaign.targets() for member in it} == {(NEWER,)}


def test_abandoning_a_fleet_abandons_its_campaigns(staged_fleet, operator):
    it = staged_fleet(TWO, TWO)
    fleets.abandon(it.fleet, "A bad release", by=operator)
    assert {it.fleet.status, *(member.campaign.status for member in it)} == {"abandoned"}


def test_a_repository_that_went_its_own_way_is_not_counted_as_complete(staged_fleet, operator, approver, read):
    it = _, second = staged_fleet(["dev"], ["dev"])
    fleets.set_aside(second.campaign, "It needs the next one", by=approver)
    campaigns.retarget(second.campaign, [NEWER], by=operator)
    second.build()
    for member in it:
        member.plan()
        member.promote("dev")
        member.campaign.rollouts.update(state=RolloutState.CONFIRMED)
        progress.advance(member.pk)
    words = read(it.fleet.get_absolute_url())
    assert f"Complete in 1 of 2 repositories. Complete on other targets: {second.repository}." in words
