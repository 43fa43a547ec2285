"""Stages that promote themselves once they have their approvals, have soaked, and are inside a window."""

from datetime import timedelta

import pytest

from campaigns.errors import Refused
from campaigns.gate.checks import CheckName
from campaigns.models import (
    Campaign,
    CampaignStage,
    DeliveryMode,
    Event,
    Notification,
    Promotion,
    Repository,
    Rule,
    Stage,
)
from campaigns.queries import fleet_members, summaries
from campaigns.workflow import fleets, looks, stages
from tests.support.clock import HEADS, MONDAY
from tests.support.fleets import StagedFleet
from tests.support.staged import destructive, freeze


def plan(it, results=None):
    it.age(0)
    it.plan(results)


def promoted():
    return list(Promotion.objects.order_by("pk").values_list("stage__name", flat=True))


def sentence(it):
    return summaries.of_open_campaigns()[it.campaign].situation.sentence


def with_dev_merged(staged, **policy):
    it = staged(["dev", "preview"])
    freeze(it.campaign.stages.filter(name="preview"), **policy)
    return merge_dev(it)


def merge_dev(it):
    plan(it)
    it.promote("dev")
    plan(it)
    it.files["dev"] = []
    it.campaign.stages.get(name="dev").promotions.get().deliveries.update(commit="c" * 40, status="delivered")
    it.move_branch()
    return it


def test_the_last_approval_promotes_and_the_evidence_names_no_person_as_promoter(staged, read):
    it = staged(["prod"])
    freeze(it.campaign.stages.all(), promotes_itself=True)
    it.plan()
    assert promoted() == []
    assert "prod is promoted with no further press." in read(it.campaign, by=it.approver)
    approval = it.approve("prod")
    promotion = Promotion.objects.get()
    assert (promotion.by, list(promotion.reviews.all())) == (None, [approval])
    event = Event.objects.get(kind="stage.promoted")
    assert event.actor != approval.by.username
    assert event.data["policy"]["promotes_itself"]


@pytest.mark.parametrize(("found", "expected"), [({}, ["prod"]), ({"prod": destructive()}, [])])
def test_an_approval_of_stale_plans_promotes_only_if_fresh_ones_agree(staged, found, expected):
    it = staged(["prod"])
    freeze(it.campaign.stages.all(), promotes_itself=True)
    it.plan()
    it.age(25)
    it.approve("prod")
    assert (promoted(), it.live()) == ([], ["prod"])
    it.plan(found)
    assert promoted() == expected


def test_a_soak_is_counted_from_the_confirmation_and_its_end_promotes(staged, clock):
    it = with_dev_merged(staged, promotes_itself=True, soak_hours=2)
    clock.look(it, hours=3)
    assert it.failing("preview") == [CheckName.ORDER, CheckName.SOAKED]
    it.plan()
    clock.look(it, minutes=119)
    assert sentence(it) == "preview waits. The soak of 2 hours ends on 2031-01-06 at 11:00 UTC."
    with pytest.raises(Refused, match="soak"):
        it.promote("preview")
    assert looks.movable(Repository.objects.get(), HEADS) == [it.campaign]  # the refusal is an event
    clock.look(it)
    assert looks.movable(Repository.objects.get(), HEADS) == []
    clock.look(it, minutes=1)
    assert promoted() == ["dev", "preview"]


def test_a_fleet_soaks_from_its_last_confirmation_even_where_it_has_no_earlier_stage(operator, approver, clock):
    it = early, late, alone = StagedFleet(operator, approver, ["dev", "preview"], ["dev", "preview"], ["preview"])
    freeze(CampaignStage.objects.filter(name="preview"), promotes_itself=True, soak_hours=2)

    def after(**time):
        for member in it:
            clock.look(member, **time)
            time = {}
        it.wake()
        return [member.situation.sentence for member in fleet_members.of([it.pk])[it.pk]]

    plan(merge_dev(early))
    plan(alone)
    merge_dev(late)
    assert not any("ends on" in each for each in after(hours=1))
    assert all(CheckName.SOAKED in member.gate.failing for member in fleet_members.of([it.pk])[it.pk])
    late.plan()
    assert after() == after(minutes=119) == ["preview waits. The soak of 2 hours ends on 2031-01-06 at 09:00 UTC."] * 3
    assert promoted() == ["dev"] * 2
    after(minutes=1)
    assert promoted() == ["dev"] * 2 + ["preview"] * 3


def test_pages_follow_a_fleets_soak_when_a_repository_is_set_aside_and_taken_back(operator, approver, clock, read):
    it = early, late = StagedFleet(operator, approver, ["dev", "preview"], ["dev", "preview"])
    freeze(CampaignStage.objects.filter(name="preview"), soak_hours=2)
    plan(merge_dev(early))
    clock.look(early, hours=3)
    clock.look(late)
    plan(merge_dev(late))

    def ready():
        it.wake()
        return ["preview is ready to promote" in read(page) for page in (it.fleet, "/", early.campaign)]

    assert ready() == [False] * 3
    fleets.set_aside(late.campaign, "Later", by=approver)
    assert ready() == [True] * 3
    fleets.take_back(late.campaign, "Now", by=approver)
    assert ready() == [False] * 3


def test_pages_follow_the_way_that_a_repository_is_delivered_to(staged):
    it = staged(["dev"])
    freeze(it.campaign.stages.all(), merges_itself=True)
    Repository.objects.update(delivery_mode=DeliveryMode.GITEA)
    it.plan()
    it.promote("dev")
    assert "waits for its merge" in sentence(it)
    Repository.objects.update(delivery_mode=DeliveryMode.BRANCH)
    assert "Merge and apply" in sentence(it)


@pytest.mark.parametrize(("stage", "is_by_rule", "expected"), [("dev", False, 1), ("dev", True, 0), ("prod", True, 1)])
def test_what_a_rule_left_out_gets_no_untested_change_unless_a_person_saw_it(
    staged, operator, settings, stage, is_by_rule, expected
):
    settings.NOTIFY_URLS = ["json://127.0.0.1/unused"]
    names = [stage, f"{stage}-old"]
    it = staged(names, left_out=names[1:], files={name: ["shared.tf"] for name in names})
    if is_by_rule:
        Campaign.objects.update(rule=Rule.objects.create(name="weekly", created_by=operator), created_by=None)
    freeze(it.campaign.stages.all(), promotes_itself=True)
    it.plan()
    if stage == "prod":
        it.approve("prod")
    assert len(promoted()) == expected
    if not expected:
        assert sentence(it).endswith("It does not promote itself, since it would deliver dev-old untested.")
        assert Notification.objects.get().title.startswith("Promotion needed")
        assert it.promote("dev")


def test_plans_that_expire_in_a_soak_are_made_again_once_and_in_time(staged, clock):
    it = with_dev_merged(staged, promotes_itself=True, soak_hours=72)
    it.plan()
    for hours in 25, 45:
        clock.look(it, hours=hours)
        assert it.live() == []
    assert "soak of 72 hours" in sentence(it)
    clock.look(it, hours=1)
    assert it.live() == ["preview"]
    plan(it)
    clock.look(it, minutes=59)
    assert (promoted(), it.live()) == (["dev"], [])
    clock.look(it, minutes=1)
    assert promoted() == ["dev", "preview"]


def test_a_window_that_was_missed_is_followed_by_the_next(staged, clock):
    it = staged(["dev"])
    freeze(it.campaign.stages.all(), promotes_itself=True, windows="09:00-09:05 Europe/Berlin", max_run_age_hours=99)
    plan(it)
    clock.look(it, hours=3)
    assert promoted() == []
    clock.look(it, hours=23)
    assert promoted() == ["dev"]


def test_pages_follow_a_window_with_no_event(staged, clock):
    it = staged(["dev"])
    freeze(it.campaign.stages.all(), windows="Mon 07:02-07:04 Europe/Berlin")
    plan(it)
    seen = []
    for minutes in 1, 2, 4:
        clock.now = MONDAY + timedelta(minutes=minutes)
        seen.append(sentence(it))
    assert seen == [
        "dev waits. The next window opens on Mon 2031-01-06 at 07:02 Europe/Berlin.",
        "dev is ready to promote.",
        "dev waits. The next window opens on Mon 2031-01-13 at 07:02 Europe/Berlin.",
    ]


def test_a_coupled_earlier_stage_does_not_soak_for_ever(staged):
    it = staged(["dev", "preview"], files={"dev": ["shared.tf"], "preview": ["shared.tf"]})
    freeze(it.campaign.stages.all(), promotes_itself=True, soak_hours=1)
    it.plan()
    it.plan()
    assert promoted() == ["dev", "preview"]


def test_a_plan_that_came_before_the_apply_is_soon_made_again(staged, clock):
    it = with_dev_merged(staged, promotes_itself=True, waits_for_confirmation=True)
    minutes = []
    for minute in range(1, 10):
        it.plan({"dev": destructive()})
        clock.look(it, minutes=1)
        minutes += [minute] * len(it.live())
    assert minutes == [1, 2, 4, 8]


def change(name, by, **policy):
    stage = Stage.objects.get(name=name)
    stage.take(policy)
    stages.save(stage, by=by)


def test_the_new_settings_tighten_an_open_campaign_and_cost_no_approval(staged, admin, clock):
    change("prod", admin, windows="Mon UTC", soak_hours=5)
    it = staged(["prod"])
    plan(it)
    digest = it.approve("prod").digest
    change("prod", admin, windows="Tue UTC", soak_hours=0, merges_itself=True, promotes_itself=True)
    gate = it.gate("prod")
    assert (gate.digest, it.failing("prod")) == (digest, [CheckName.WINDOW])
    assert (gate.stage.soak_hours, gate.stage.merges_itself, gate.stage.promotes_itself) == (5, False, False)
    assert "No time lies in all the windows that apply: Mon UTC within Tue UTC." in gate.failing[0].detail
    change("prod", admin, windows="")
    assert it.gate("prod").is_open


def test_a_policy_that_was_frozen_before_these_settings_has_them_off(staged):
    it = staged(["dev"])
    old = {"approvals": 0, "max_run_age_hours": 24, "promotes_itself": False, "waits_for_confirmation": False}
    CampaignStage.objects.filter(name="dev").update(frozen_policy=old)
    Stage.objects.filter(name="dev").update(merges_itself=True)
    it.plan()
    assert not Event.objects.filter(kind="stage.policy_changed").exists()
    assert len(it.gate("dev").checks) == 6
