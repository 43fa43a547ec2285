"""A fleet announces each occasion once, and an address may hear of some stages only."""

import pytest

from campaigns.models import Notification, RolloutState
from campaigns.workflow import fleet_decisions, fleets
from campaigns.workflow.steps import notify_addresses, progress
from tests.support.staged import destructive, freeze, person

TWO = ("dev", "prod")
EVERYTHING, PROD = "json://all.example.test/?a=b", "json://prod.example.test/?a=b"


@pytest.fixture
def heard(settings):
    """The headlines that an address has had. No worker runs, so none is sent."""
    settings.NOTIFY_URLS = [EVERYTHING, f"staging,prod={PROD}"]
    names = {url: name for name, url in notify_addresses.endpoints().items()}

    def headlines(url=EVERYTHING):
        return [
            each.title.partition(":")[0] for each in Notification.objects.filter(endpoint=names[url]).order_by("pk")
        ]

    return headlines


def test_approval_is_asked_once_when_one_can_cover_every_repository(heard, staged_fleet, approver):
    it = first, second, third = staged_fleet(TWO, TWO, TWO)
    first.walk_to("prod")
    second.walk_to("prod")
    third.plan()
    third.promote("dev")
    it.wake()
    assert heard() == []

    third.plan()
    it.wake()
    fleet_decisions.approve(it.fleet, "prod", it.seen("prod"), by=approver)
    it.wake()
    assert heard() == heard(PROD) == ["Approval needed"]


def test_a_second_approval_is_not_asked_for_in_each_repository(heard, staged_fleet, approver):
    it = staged_fleet(["prod"], ["prod"], ["prod"])
    for member in it:
        freeze(member.campaign.stages.filter(name="prod"), approvals=2)
    it.plan()
    for someone in approver, person("second", "approver"):
        fleet_decisions.approve(it.fleet, "prod", it.seen("prod"), by=someone)
        it.wake()
    assert heard() == ["Approval needed"]


def test_approval_is_asked_when_the_last_to_plan_is_red_or_is_set_aside(heard, staged_fleet, approver):
    first, second = staged_fleet(["prod"], ["prod"])
    first.plan()
    second.plan({"prod": destructive()})
    assert heard() == ["Stage blocked", "Approval needed"]

    it = first, second = staged_fleet(["prod"], ["prod"])
    first.plan()
    it.wake()
    fleets.set_aside(second.campaign, "Its plans hang", by=approver)
    it.wake()
    assert heard()[2:] == ["Approval needed"]


def test_a_stage_blocked_everywhere_is_one_message_to_those_who_hear_of_it(heard, staged_fleet):
    it = staged_fleet(TWO, TWO, TWO)
    it.plan({"dev": destructive()})
    assert (heard(), heard(PROD)) == (["Stage blocked"], [])


def test_only_the_fleets_end_is_announced(heard, staged_fleet):
    it = staged_fleet(["dev"], ["dev"])
    it.plan()
    for member in it:
        member.promote("dev")
        member.campaign.rollouts.update(state=RolloutState.CONFIRMED)
        progress.advance(member.pk)
    assert (heard(), heard(PROD)) == (["Fleet complete"], [])


def test_a_single_campaign_is_routed_too(heard, staged):
    staged(TWO).walk_to("prod")
    staged(TWO).plan({"dev": destructive()})
    assert (heard(), heard(PROD)) == (["Approval needed", "Stage blocked"], ["Approval needed"])
