"""When a stage may merge its own pull request. The test supplies what the forge says."""

from unittest.mock import Mock

import pytest

from campaigns.delivery.forges import Checks, State
from campaigns.gate import delivered
from campaigns.gate.checks import CheckName
from campaigns.models import Delivery, PullRequest, Repository, Stage, User
from campaigns.models import promotion as reported
from campaigns.worker.merging import merge_if_ready
from campaigns.workflow import campaigns, deliveries, merges
from tests.support.clock import HEADS
from tests.support.staged import destructive, freeze

TESTED = "c" * 40


@pytest.fixture
def merging(staged, clock):
    def make(names=("dev",), *, files=None, **policy):
        it = staged(names, files=files)
        Repository.objects.update(delivery_mode="gitea")
        freeze(it.campaign.stages.all(), **{"merges_itself": True, "approvals": 0} | policy)
        return it

    return make


def plan(it, results=None):
    it.age(0)
    it.plan(results)


def deliver(it, stage) -> Delivery | None:
    plan(it)
    if delivery := it.promote(stage).deliveries.first():
        deliveries.attempt(delivery.pk, TESTED, 0)
        deliveries.succeed(delivery.pk, TESTED, reported.PullRequest(delivery.pk, "", Delivery.PullState.OPEN))
    return delivery


def land(it, delivery, *names):
    deliveries.observe(delivery.pk, reported.PullRequest(delivery.pk, "", Delivery.PullState.MERGED))
    it.files |= {name: [] for name in names}
    it.move_branch()


def outcome(delivery, head=HEADS["main"]) -> str:
    """The word "merge", or why not."""
    if merges.begin(delivery.pk, head, ["ci"]):
        return "merge"
    delivery.refresh_from_db()
    return f"withdrawn: {delivery.note}" if delivery.note else delivery.merge_obstacle


def test_it_is_off_unless_the_promotion_had_it_and_the_stage_still_does(merging):
    it = merging(["dev", "preview"])
    freeze(it.campaign.stages.filter(name="preview"), merges_itself=False)
    dev, preview = deliver(it, "dev"), deliver(it, "preview")
    Stage.objects.update(merges_itself=False)
    assert outcome(dev) == "dev no longer merges itself, so your team merges this."
    Stage.objects.update(merges_itself=True)
    assert outcome(dev) == "merge"
    land(it, dev, "dev")
    assert not merges.begin(preview.pk, HEADS["main"], ["ci"])


def test_it_waits_until_the_branch_is_known_as_it_is_now(merging, clock, operator):
    it = merging()
    dev = deliver(it, "dev")
    assert outcome(dev, "b" * 40) == "main has moved, and Lockstep reads that change first."
    campaigns.build_again(it.campaign, by=operator)
    assert outcome(dev) == "Lockstep is reading a change to the branch or the campaign."
    it.build()
    clock.now = clock.now.replace(minute=30)
    assert outcome(dev) == "Lockstep has not seen the base branch lately."
    clock.look(it)
    assert outcome(dev) == "merge"


@pytest.mark.parametrize(
    ("checks", "minutes", "head", "obstacle"),
    [
        (Checks(passed=("ci",)), 2, TESTED, ""),
        (Checks(passed=("ci",)), 0, TESTED, "time to begin"),
        (Checks(passed=("ci",)), 2, "d" * 40, "no longer at"),
        (Checks(passed=("ci",), pending=("scan",)), 2, TESTED, "waits for the forge's checks: scan"),
        (Checks(passed=("ci",), failed=("scan",)), 2, TESTED, "A check failed"),
        (Checks(), 2, TESTED, "No check has passed on it yet"),
        (Checks(), 61, TESTED, "Start your pipeline"),
    ],
)
def test_the_forge_is_asked_only_for_the_tested_commit_once_its_checks_pass(
    merging, clock, monkeypatch, checks, minutes, head, obstacle
):
    monkeypatch.setattr("runners.git.require_branch", lambda *_: HEADS["main"])
    it, forge = merging(), Mock(checks=Mock(return_value=checks))
    dev = deliver(it, "dev")
    clock.look(it, minutes=minutes)
    request = Mock(number=7, state=State.OPEN, head_commit=head, base_branch="main", is_draft=False)
    merge_if_ready(forge, dev.pk, request, None)
    dev.refresh_from_db()
    assert obstacle in dev.merge_obstacle
    assert [call.args for call in forge.merge.mock_calls] == ([] if obstacle else [(7, TESTED)])


def test_a_change_to_what_it_reads_withdraws_it(merging):
    it = merging()
    dev = deliver(it, "dev")
    it.contents["dev"] = "changed"
    it.move_branch()
    assert outcome(dev).startswith("withdrawn")
    it.build()
    assert it.live() == ["dev"]


@pytest.mark.parametrize(
    ("found", "expected"), [({}, "merge"), ({"dev": destructive()}, "withdrawn: A later plan of dev does not pass.")]
)
def test_plans_that_aged_while_it_waited_are_made_again(merging, clock, found, expected):
    it = merging()
    dev = deliver(it, "dev")
    clock.look(it, hours=25)
    assert [outcome(dev), outcome(dev)] == ["It waits for a fresh plan of dev."] * 2
    assert it.live() == ["dev"]
    plan(it, found)
    assert outcome(dev) == expected


def test_a_waiver_that_has_expired_withdraws_it(merging, clock):
    it = merging(max_run_age_hours=99)
    plan(it, {"dev": destructive()})
    it.waive("dev", "random_pet.name", days=1)
    dev = deliver(it, "dev")
    clock.look(it, hours=25)
    assert outcome(dev) == "withdrawn: A waiver that it was promoted with has ended."


@pytest.mark.parametrize("change", ["deactivated", "ungranted", "raised"])
def test_an_approval_that_the_gate_would_no_longer_count_withdraws_it(merging, approver, change):
    it = merging(approvals=1, promotes_itself=True)
    plan(it)
    it.approve("dev")
    dev = Delivery.objects.get()
    deliveries.attempt(dev.pk, TESTED, 0)
    deliveries.succeed(dev.pk, TESTED, reported.PullRequest(dev.pk, "", Delivery.PullState.OPEN))
    assert outcome(dev) == "merge"
    if change == "deactivated":
        User.objects.filter(pk=approver.pk).update(is_active=False)
    elif change == "ungranted":
        approver.approves.clear()
    else:
        Stage.objects.update(approvals=2)
    assert outcome(dev).startswith("withdrawn: It no longer has the")
    it.build()
    plan(it)
    assert (it.failing("dev"), Delivery.objects.count()) == ([CheckName.APPROVED], 1)


def test_a_waiver_whose_author_has_left_withdraws_it(merging, approver):
    it = merging()
    plan(it, {"dev": destructive()})
    it.waive("dev", "random_pet.name")
    dev = deliver(it, "dev")
    approver.approves.clear()
    assert outcome(dev) == "withdrawn: A waiver that it was promoted with has ended."


def test_a_window_that_has_closed_holds_the_merge_too(merging, clock):
    it = merging(windows="06:00-07:00 UTC")
    dev = deliver(it, "dev")
    clock.look(it, hours=1)
    assert outcome(dev) == "The next window opens on Tue 2031-01-07 at 06:00 UTC."
    clock.look(it, hours=23)
    assert outcome(dev) == "merge"


def test_a_soak_that_was_added_after_the_promotion_holds_the_merge(merging, clock):
    it = merging(["dev", "preview"])
    dev, preview = deliver(it, "dev"), deliver(it, "preview")
    Stage.objects.filter(name="preview").update(soak_hours=2)
    assert outcome(preview) == "It goes after dev, which is not merged yet."
    land(it, dev, "dev")
    assert outcome(preview) == "It goes after dev, which is not confirmed yet."
    plan(it)
    assert outcome(preview) == "The soak of 2 hours ends on 2031-01-06 at 08:00 UTC."
    clock.look(it, hours=2)
    assert outcome(preview) == "merge"


def test_an_environment_that_is_held_for_a_later_stage_holds_up_no_merge(merging):
    it = merging(["dev", "preview", "prod"], files={"dev": ["shared.tf"], "prod": ["shared.tf"]}, soak_hours=1)
    assert deliver(it, "dev") is None
    assert outcome(deliver(it, "preview")) == "merge"


def test_two_campaigns_are_not_merged_onto_the_same_head(merging):
    one, other = merging(), merging()
    first, second = deliver(one, "dev"), deliver(other, "dev")
    assert [outcome(first), outcome(second)] == ["merge", "merge"]  # in two repositories
    merges.wait(second.pk, "")
    other.repository.campaigns.update(repository=one.repository)
    assert outcome(second) == "Another of Lockstep's merges into main goes first."
    merges.block(first.pk, "The forge refused.")
    assert outcome(second) == "merge"


def test_a_copy_of_its_commit_for_another_branch_puts_the_status_in_doubt(merging):
    it = merging()
    dev = deliver(it, "dev")
    PullRequest.objects.create(repository=it.repository, number=8, head_commit=TESTED, base_branch="main")
    assert delivered.doubt(delivered.load(dev.pk)) == ""
    PullRequest.objects.create(repository=it.repository, number=9, head_commit=TESTED, base_branch="live")
    assert delivered.doubt(delivered.load(dev.pk)).startswith("Pull request 9 takes this commit to another branch")


def test_a_stage_that_passes_its_gate_again_takes_no_later_one_along(merging, operator):
    it = merging(["dev", "preview"])
    dev = deliver(it, "dev")
    it.contents["dev"] = "changed"
    it.move_branch()
    deliver(it, "preview")  # it leaves dev out, and so outlives dev's delivery
    deliveries.withdraw(dev, by=operator)
    it.build()
    assert deliver(it, "dev").paths == ["dev/versions.tf"]
