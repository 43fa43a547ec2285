"""One review or promotion over a stage of every repository."""

from datetime import timedelta

import pytest
from django.utils import timezone

from campaigns.errors import Forbidden, Refused
from campaigns.models import Event, Promotion, Review
from campaigns.workflow import fleet_decisions, fleets
from tests.support.staged import destructive


@pytest.fixture
def it(staged_fleet):
    made = staged_fleet(["prod"], ["prod-eu", "prod-us"], ["prod"])
    made.plan()
    return made


def test_each_campaign_gets_its_own_review_and_promotion(it, operator, approver):
    seen = it.seen("prod")
    fleet_decisions.approve(it.fleet, "prod", seen, "Fine", by=approver)
    fleet_decisions.promote(it.fleet, "prod", seen, by=operator)

    assert len(set(seen.values())) == 3
    assert dict(Review.objects.values_list("stage__campaign", "digest")) == seen
    assert dict(Promotion.objects.values_list("stage__campaign", "digest")) == seen
    for kind in "review.approval", "stage.promoted":
        assert set(Event.objects.filter(kind=kind).values_list("campaign_id", flat=True)) == seen.keys()


def test_evidence_that_changed_or_was_not_seen_is_not_covered(it, approver):
    first, second, third = it
    seen = it.seen("prod", first, second)
    second.contents["prod-eu"] = "moved"
    second.move_branch()
    second.plan({"prod-eu": destructive()})

    coverage = fleet_decisions.approve(it.fleet, "prod", seen, by=approver)

    assert list(coverage.covered) == [first.campaign]
    assert "evidence changed" in str(coverage.not_covered[second.campaign])
    assert "did not name it" in str(coverage.not_covered[third.campaign])


def test_whoever_shaped_one_campaign_cannot_review_that_one(it, approver):
    first, *rest = it
    first.campaign.shapers.add(approver)
    coverage = fleet_decisions.approve(it.fleet, "prod", it.seen("prod"), by=approver)
    assert [campaign.pk for campaign in coverage.covered] == [member.pk for member in rest]
    with pytest.raises(Forbidden, match="You shaped this change"):
        fleet_decisions.approve(it.fleet, "prod", it.seen("prod", first), by=approver)


def test_a_promotion_passes_no_shut_gate(it, operator):
    with pytest.raises(Refused, match=r"No repository was covered.*needs 1 more approval"):
        fleet_decisions.promote(it.fleet, "prod", it.seen("prod"), by=operator)
    assert not Promotion.objects.exists()


def test_a_repository_that_is_set_aside_is_passed_by(it, approver):
    first, *_ = it
    seen = it.seen("prod")
    fleets.set_aside(first.campaign, "Frozen", by=approver)
    assert list(fleet_decisions.approve(it.fleet, "prod", seen, by=approver).not_covered) == [first.campaign]


def test_a_campaign_of_another_fleet_is_refused(it, staged, approver):
    with pytest.raises(Refused, match="is not in this fleet"):
        fleet_decisions.approve(it.fleet, "prod", {staged().pk: "0" * 64}, by=approver)


def test_a_waiver_is_of_the_findings_that_each_repository_has(staged_fleet, approver):
    it = first, second, third = staged_fleet(["dev"], ["dev"], ["dev"])
    first.plan({"dev": destructive("a.one")})
    second.plan({"dev": destructive("a.one", "a.two")})
    third.plan()
    until = timezone.now() + timedelta(days=1)

    fleet_decisions.waive(it.fleet, "dev", it.seen("dev"), ["of-a.one"], "Intended", until, by=approver)

    assert [member.gate("dev").is_open for member in it] == [True, False, True]
    assert Review.objects.count() == 2
