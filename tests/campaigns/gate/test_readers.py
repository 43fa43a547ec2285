"""The gate's check of readers, on campaigns and fleets whose results the test supplies."""

import pytest
from django.utils import timezone
from msgspec.structs import replace

from campaigns.exports import changes
from campaigns.gate.checks import CheckName
from campaigns.models import Campaign, CampaignStage, Delivery, Event, Rollout
from campaigns.queries import blockers, fingerprints
from campaigns.workflow import campaigns, fleets, looks, runs
from campaigns.workflow.steps import progress, reads
from campaigns.workflow.transaction import change
from runners.result import Action, Finding, RunResult, StateRead, Verdict
from runners.spec import Upgrade
from tests.support.fleets import StagedFleet
from tests.support.staged import CLEAN, RANDOM, Staged, freeze

VPC = Finding(address="output.vpc_id", action=Action.OUTPUT, reason="", blocks=True, fingerprint="of-output.vpc_id")
NEW_OUTPUT = RunResult(verdict=Verdict.STATE_ONLY, passes=False, summary="Changes 1 output", caused=(VPC,))
UNAPPLIED = replace(CLEAN, verdict=Verdict.PREEXISTING_ONLY, preexisting=(replace(VPC, blocks=False),))
DATABASE = Finding(address="db.main", action=Action.REPLACE, reason="", fingerprint="of-db.main")
DRIFT = Finding(address="tag.main", action=Action.UPDATE, reason="", fingerprint="of-tag.main")
NEWER = Upgrade(RANDOM.kind, RANDOM.source, "3.9.1")
UNRESOLVED = StateRead(address="data.terraform_remote_state.x", problem="Its key is not known.")


def finding(*entries):
    return replace(CLEAN, verdict=Verdict.PREEXISTING_ONLY, preexisting=entries)


def of(name):
    return StateRead(address=f"data.terraform_remote_state.{name}", key=name, place=name)


def connect(members, graph, unplaced=()):
    """`graph` has what each environment reads. A state's key is its environment's name."""
    found = []
    for member in members:
        for name, environment in member.environments.items():
            read = [of(each) if isinstance(each, str) else each for each in graph.get(name, ())]
            found.append((environment, reads.Found("" if name in unplaced else name, "", read)))
    reads.replace_scanned(found)


def check(it, stage="dev"):
    return next(each for each in it.gate(stage).checks if each.name == CheckName.READERS)


def judged(it, stage="dev"):
    return [str(each) for each in it.gate(stage).judged]


def advance(it):
    with change():
        progress.advance(it.pk)


def merge(it, *names):
    Delivery.objects.filter(promotion__stage__campaign=it.pk).update(commit="c" * 40, status="delivered")
    for name in names:
        it.files[name], it.contents[name] = [], "merged"
    it.move_branch()


def let_out(it, stage="dev"):
    it.waive(stage, "output.vpc_id")
    return it.promote(stage)


@pytest.fixture
def campaign(operator, approver):
    def make(names, graph, unplaced=(), **options):
        it = Staged(operator, approver, names, **options)
        connect([it], graph, unplaced)
        return it

    return make


@pytest.fixture
def fleet(operator, approver):
    def make(layouts, graph, unplaced=(), **options):
        found = StagedFleet(operator, approver, *layouts, **options)
        connect(found, graph, unplaced)
        return found

    return make


def test_a_reader_follows_its_writer_in_the_same_stage_and_is_blamed_for_what_is_new(campaign):
    it = campaign(["dev-net", "dev-app", "dev-dns"], {"dev-app": ["dev-net"]})
    it.plan({"dev-net": NEW_OUTPUT, "dev-app": finding(DRIFT)})
    assert judged(it) == ["dev-dns", "dev-net"]
    assert "dev-app reads dev-net, whose output.vpc_id must be promoted" in check(it).detail
    assert blockers.shared_blockers(it.gate("dev"))[0].read_by == ["dev-net is read by dev-app."]
    assert let_out(it).deliveries.get().paths == ["dev-dns/versions.tf", "dev-net/versions.tf"]
    assert it.failing("dev") == [CheckName.READERS]
    assert changes.of_campaign(it.campaign)[1].waivers[0].findings == ["output output.vpc_id (read by dev-app)"]

    merge(it, "dev-net")
    it.plan({"dev-net": UNAPPLIED})
    assert "must be applied first" in check(it).detail
    runs.plan_again(it.campaign, [it.rollout("dev-net").pk], by=it.operator)
    it.plan()
    assert it.live() == ["dev-app"]
    it.plan({"dev-app": finding(DATABASE, DRIFT)})
    result = it.rollout("dev-app").run.result()
    assert (result.verdict, result.preexisting) == (Verdict.DESTRUCTIVE, (DRIFT,))
    assert it.failing("dev") == [CheckName.UNCHANGED]
    it.waive("dev", "db.main")
    assert it.promote("dev")


def test_a_harmless_upgrade_is_promoted_whole(campaign):
    it = campaign(["dev-net", "dev-app"], {"dev-app": ["dev-net"], "dev-net": ["dev-app"]})
    it.plan()
    assert it.promote("dev").runs.count() == 2


def test_a_plan_made_between_the_apply_and_its_notice_is_no_excuse(campaign):
    it = campaign(["dev-net", "dev-app"], {"dev-app": ["dev-net"]})
    it.plan({"dev-net": NEW_OUTPUT})
    let_out(it)
    runs.plan_again(it.campaign, [it.rollout("dev-app").pk], by=it.operator)
    it.plan({"dev-app": finding(DATABASE)})
    merge(it, "dev-net")
    it.plan()
    it.plan({"dev-app": finding(DATABASE)})
    assert it.failing("dev") == [CheckName.UNCHANGED]


def test_a_reader_in_a_later_stage_waits_and_has_nothing_subtracted_without_an_earlier_plan(campaign):
    it = campaign(["dev-net", "preview-app"], {"preview-app": ["dev-net"]})
    it.plan({"dev-net": NEW_OUTPUT})
    let_out(it)
    it.plan()
    assert it.failing("preview") == [CheckName.READERS]
    merge(it, "dev-net")
    it.plan()
    it.plan({"preview-app": finding(DRIFT)})
    assert "No earlier plan" in it.rollout("preview-app").run.result().caused[0].reason


def test_a_chain_goes_one_link_at_a_time_with_those_that_are_coupled(campaign):
    files = {"dev-app": ["shared.tf"], "dev-job": ["shared.tf"]}
    graph = {"dev-mid": ["dev-net"], "dev-app": ["dev-mid"]}
    it = campaign(["dev-net", "dev-mid", "dev-app", "dev-job"], graph, files=files)
    it.plan({"dev-net": NEW_OUTPUT, "dev-mid": RunResult.failure("No such output yet.")})
    assert judged(it) == ["dev-net"]
    let_out(it)
    merge(it, "dev-net")
    it.plan()
    it.plan({"dev-mid": UNAPPLIED})
    assert judged(it) == ["dev-mid"]


@pytest.mark.parametrize(
    ("graph", "files", "changing", "why"),
    [
        ({"dev-a": ["dev-b"], "dev-b": ["dev-a"]}, {}, ["dev-a", "dev-b"], "reads it in turn"),
        ({"dev-b": ["dev-a"]}, {"dev-a": ["env.hcl"], "dev-b": ["env.hcl"]}, ["dev-a"], "is coupled to it"),
    ],
)
def test_what_cannot_be_ordered_goes_together_and_is_confirmed_only_after_the_apply(
    campaign, graph, files, changing, why
):
    it = campaign(["dev-a", "dev-b"], graph, files=files)
    it.plan(dict.fromkeys(changing, NEW_OUTPUT))
    assert let_out(it).runs.count() == 2
    assert why in Event.objects.get(kind="stage.promoted").data["readers"]
    merge(it, "dev-a", "dev-b")
    runs.finish(it.rollout("dev-b").run_id, CLEAN)
    assert it.rollout("dev-b").state == "merged"
    it.plan()
    it.plan({"dev-b": finding(DATABASE)})
    assert (it.rollout("dev-a").state, it.rollout("dev-b").state, it.live()) == ("confirmed", "merged", [])


def test_in_a_cycle_the_one_that_changes_goes_first(campaign):
    it = campaign(["dev-a", "dev-b"], {"dev-a": ["dev-b"], "dev-b": ["dev-a"]})
    it.plan({"dev-b": NEW_OUTPUT})
    assert judged(it) == ["dev-b"]


def test_a_writer_that_is_held_for_a_later_stage_is_not_waited_for(campaign):
    files = {"dev-net": ["net.tf"], "prod-net": ["net.tf"]}
    it = campaign(["dev-net", "dev-app", "prod-net"], {"dev-app": ["dev-net"]}, files=files)
    it.plan({"dev-net": NEW_OUTPUT})
    assert judged(it) == ["dev-app", "dev-net"]
    assert "not tested with new outputs of dev-net, which is delivered with a later stage" in check(it).detail


@pytest.mark.parametrize(
    ("read", "unplaced", "waits"), [(UNRESOLVED, (), True), ("other", ["dev-net"], True), ("other", (), False)]
)
def test_a_read_that_may_be_of_the_writer_waits_too(campaign, read, unplaced, waits):
    it = campaign(["dev-net", "dev-app"], {"dev-app": [read]}, unplaced)
    it.plan({"dev-net": NEW_OUTPUT})
    assert ("dev-app" not in judged(it)) == waits
    if waits:
        let_out(it)
        merge(it, "dev-net")
        it.plan()
        it.plan({"dev-app": finding(DATABASE)})
        assert (it.failing("dev"), it.live()) == ([CheckName.UNCHANGED], [])


def test_a_plan_resolves_what_the_scan_could_not(campaign):
    it = campaign(["dev-net", "dev-dns", "dev-app"], {"dev-app": [UNRESOLVED]})
    seen = replace(CLEAN, reads=(replace(of("dev-dns"), address=UNRESOLVED.address),))
    it.plan({"dev-net": NEW_OUTPUT, "dev-app": seen})
    assert "dev-app" in judged(it)


def test_a_change_that_leaves_the_upgrade_releases_the_reader_after_one_more_plan(campaign):
    it = campaign(["dev-net", "dev-app"], {"dev-app": ["dev-net"]})
    it.plan({"dev-net": NEW_OUTPUT})
    runs.plan_again(it.campaign, [it.rollout("dev-net").pk], by=it.operator)
    it.plan()
    assert it.live() == ["dev-app"]
    it.plan({"dev-app": RunResult.failure("Down.")})
    assert it.live() == []


def test_a_reader_waits_for_another_repository_and_its_page_follows(fleet):
    net, app = fleet([["dev-net", "prod-net"], ["dev-app", "prod-app"]], {"dev-app": ["dev-net"]})
    freeze(CampaignStage.objects.filter(campaign=app.pk, name="dev"), promotes_itself=True)
    app.plan()
    assert "dev-app reads dev-net in platform-0, which has no verdict" in check(app).detail
    seen = fingerprints.of([app.pk])
    net.plan({"dev-net": NEW_OUTPUT})
    assert fingerprints.of([app.pk]) != seen
    assert net.rollout("dev-net").run.result().caused[0].readers == ("dev-app in platform-1",)
    let_out(net)
    merge(net, "dev-net")

    def look():
        app.repository.refresh_from_db()
        app.repository.scanned_heads = heads = {"main": "a" * 40}
        app.repository.save()
        looks.follow(app.repository.pk, heads, timezone.now())

    look()
    assert app.failing("dev") == [CheckName.READERS]
    net.plan()
    look()
    assert app.live() == ["dev-app"]
    app.plan()
    assert app.rollout("dev-app").state == "promoted"


def test_a_stage_that_promotes_itself_does_so_once_the_writer_is_found_harmless(fleet):
    net, app = fleet([["dev-net"], ["dev-app"]], {"dev-app": ["dev-net"]})
    freeze(CampaignStage.objects.filter(campaign=app.pk), promotes_itself=True)
    app.plan()
    assert app.rollout("dev-app").is_waiting
    net.plan()
    advance(app)
    assert app.rollout("dev-app").state == "promoted"


def test_repositories_that_read_each_other_take_turns(fleet):
    both = fleet([["dev-a1", "dev-a2"], ["dev-b"]], {"dev-b": ["dev-a1"], "dev-a2": ["dev-b"]})
    one, other = both
    both.plan({"dev-a1": NEW_OUTPUT})
    assert (judged(one), other.failing("dev")) == (["dev-a1"], [CheckName.READERS])
    first = let_out(one)
    merge(one, "dev-a1")
    one.plan()
    advance(other)
    assert not check(one).passes
    other.plan()
    assert other.promote("dev")
    assert one.promote("dev").deliveries.get().ref != first.deliveries.get().ref


def test_a_dev_reader_of_prod_does_not_deadlock_with_the_fleet(fleet):
    both = fleet([["prod-net"], ["dev-app"]], {"dev-app": ["prod-net"]})
    net, app = both
    both.plan({"prod-net": NEW_OUTPUT})
    assert CheckName.FLEET in net.failing("prod")
    assert "delivered with a later stage" in check(app).detail
    assert app.promote("dev")


def test_a_writer_whose_revision_is_not_built_is_waited_for_until_it_is_set_aside(fleet):
    net, app = fleet([["dev-net"], ["dev-app"]], {"dev-app": ["dev-net"]}, build=False)
    app.build()
    app.plan()
    assert not Rollout.objects.filter(campaign=net.pk, affected=True).exists()
    assert app.failing("dev") == [CheckName.READERS]
    Campaign.objects.filter(pk=net.pk).update(set_aside="Later")
    assert app.gate("dev").is_open


def test_a_reader_that_a_later_plan_finds_is_named_before_the_output_goes_out(fleet, read, approver):
    both = net, app = fleet([["dev-net"], ["dev-app"]], {})
    net.plan({"dev-net": NEW_OUTPUT})
    net.waive("dev", "output.vpc_id")
    app.plan({"dev-app": replace(CLEAN, reads=(of("dev-net"),))})
    assert not net.gate("dev").is_open

    net.plan({"dev-net": NEW_OUTPUT})
    assert (net.failing("dev"), net.live()) == ([CheckName.UNCHANGED], [])
    assert "In platform-0, dev-net is read by dev-app in platform-1." in read(
        both.fleet.get_absolute_url(), by=approver
    )


def test_an_unresolved_read_is_named_as_a_possible_reader(campaign, read, approver):
    it = campaign(["dev-net", "dev-app"], {"dev-app": [UNRESOLVED]})
    it.plan({"dev-net": NEW_OUTPUT})
    assert "dev-net may be read by dev-app" in read(it, by=approver)
    assert "may be read by dev-app" in read(it.rollout("dev-net").run.get_absolute_url())
    assert "matches no environment: dev-app" in read(it.environments["dev-net"].get_absolute_url())


def retarget(it):
    campaigns.retarget(it.campaign, [NEWER], by=it.operator)
    it.files["dev-net"], it.contents["dev-net"] = ["dev-net/versions.tf"], "newer"
    it.build()


def test_an_output_that_an_earlier_target_merged_is_awaited_until_it_is_applied(campaign):
    it = campaign(["dev-net", "dev-app"], {"dev-app": ["dev-net"]})
    it.plan({"dev-net": NEW_OUTPUT})
    let_out(it)
    merge(it, "dev-net")
    it.plan({"dev-net": UNAPPLIED})
    retarget(it)
    it.plan({"dev-net": UNAPPLIED})
    assert (judged(it), it.live()) == (["dev-net"], [])

    it.promote("dev")
    merge(it, "dev-net")
    it.plan({"dev-net": UNAPPLIED})
    assert (it.rollout("dev-net").state, it.failing("dev")) == ("merged", [CheckName.READERS])
    runs.plan_again(it.campaign, [it.rollout("dev-net").pk], by=it.operator)
    it.plan({"dev-net": replace(UNAPPLIED, state_serial=2)})  # as with an output that is in every plan
    assert (it.rollout("dev-net").state, it.live()) == ("confirmed", ["dev-app"])


def test_what_an_earlier_target_did_to_a_reader_is_not_subtracted(campaign):
    it = campaign(["dev-net", "dev-app"], {"dev-app": ["dev-net"]})
    it.plan({"dev-net": NEW_OUTPUT})
    let_out(it)
    retarget(it)  # after a merge and an apply that no plan saw
    it.plan({"dev-net": NEW_OUTPUT, "dev-app": finding(DATABASE)})
    let_out(it)
    merge(it, "dev-net")
    it.plan()
    it.plan({"dev-app": finding(DATABASE)})
    assert it.failing("dev") == [CheckName.UNCHANGED]


def test_a_reader_waits_for_a_promoted_writer_whose_new_target_is_not_built(fleet, operator):
    both = net, app = fleet([["dev-net", "prod-net"], ["dev-app"]], {"dev-app": ["dev-net"]})
    both.plan()
    net.promote("dev")
    fleets.retarget(both.fleet, [NEWER], {}, by=operator)
    app.build()
    app.plan()
    assert app.failing("dev") == [CheckName.READERS]


def test_abandoning_a_merged_writer_frees_no_reader_without_an_approver(fleet, operator, approver):
    both = net, app = fleet([["dev-net"], ["dev-app"]], {"dev-app": ["dev-net"]})
    both.plan({"dev-net": NEW_OUTPUT})
    let_out(net)
    merge(net, "dev-net")
    campaigns.abandon(net.campaign, "Enough", by=operator)
    assert app.failing("dev") == [CheckName.READERS]
    assert "Have an approver set that repository aside" in check(app).detail
    fleets.set_aside(net.campaign, "It was reverted", by=approver)
    assert app.gate("dev").is_open


def test_readers_need_their_approval_after_a_writer_that_needed_none(campaign):
    it = campaign(["prod-net", "prod-app"], {"prod-app": ["prod-net"]}, files={"prod-net": []})
    it.plan({"prod-net": NEW_OUTPUT})
    let_out(it, "prod")
    assert CheckName.APPROVED in it.failing("prod")
    assert not Event.objects.filter(kind="stage.policy_changed").exists()
