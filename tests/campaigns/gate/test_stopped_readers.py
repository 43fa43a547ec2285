"""What a changed output caused in a reader is not lost to advice, to a later campaign, or for want of a person."""

import pytest

from campaigns.gate.checks import CheckName
from campaigns.models import Job, Notification, Promotion, ReleaseSearch
from campaigns.worker.handlers import diagnose, find_safe
from campaigns.workflow import campaigns, fleets
from runners.diagnosis import advise, trials
from runners.diagnosis.advice import Recipe
from runners.spec import RevisionSpec
from tests.campaigns.gate.test_readers import DATABASE, DRIFT, NEW_OUTPUT, advance, connect, finding, let_out, merge
from tests.support.fleets import StagedFleet
from tests.support.staged import RANDOM, destructive, freeze


@pytest.fixture
def pair(operator, approver):
    found = StagedFleet(operator, approver, ["dev-net"], ["dev-app"])
    connect(found, {"dev-app": ["dev-net"]})
    return found


def stop_the_reader(pair):
    net, app = pair
    pair.plan({"dev-net": NEW_OUTPUT, "dev-app": finding(DRIFT)})
    let_out(net)
    merge(net, "dev-net")
    net.plan()
    advance(app)
    app.plan({"dev-app": finding(DATABASE, DRIFT)})
    assert app.failing("dev") == [CheckName.UNCHANGED]
    return app


def start_another(app):
    ids = [each.pk for each in app.environments.values()]
    app.pk = campaigns.create(app.repository, [RANDOM], ids, by=app.operator).pk
    app.build()
    app.plan({"dev-app": finding(DATABASE, DRIFT)})
    return app.rollout("dev-app").run.result()


def test_what_stopped_a_reader_stops_later_campaigns_until_it_is_promoted_under_a_waiver(pair, operator):
    app = stop_the_reader(pair)
    first = app.pk
    fleets.abandon(pair.fleet, "It replaces the database", by=operator)
    for _ in range(2):
        result = start_another(app)
        assert ([each.address for each in result.caused], result.preexisting) == (["db.main"], (DRIFT,))
        assert f"It stopped campaign {first}" in result.caused[0].reason
        assert app.failing("dev") == [CheckName.UNCHANGED]
        campaigns.abandon(app.campaign, "Again", by=operator)

    start_another(app)
    app.waive("dev", "db.main")
    app.promote("dev")
    campaigns.abandon(app.campaign, "Enough", by=operator)
    assert start_another(app).passes


@pytest.mark.parametrize(("planned", "passes"), [(finding(DATABASE, DRIFT), False), (finding(DRIFT), True)])
def test_no_release_or_fix_passes_while_the_readers_plan_has_what_stopped_it(
    pair, settings, monkeypatch, planned, passes
):
    settings.SUGGEST = True
    run = stop_the_reader(pair).rollout("dev-app").run
    spec = RevisionSpec(remote=None, branch="main", upgrades=(RANDOM,), environments=(run.rollout.environment,))
    proofs = []
    for handler in diagnose, find_safe:
        monkeypatch.setattr(handler, "revision_spec", lambda *_: spec)
    monkeypatch.setattr(trials.Trials, "build", lambda *_: trials.Built(None, None))
    monkeypatch.setattr(trials, "run", lambda *_: planned)
    monkeypatch.setattr(advise, "learn_spec", lambda *_: None)
    monkeypatch.setattr(advise.Chain, "follow", lambda chain, _: proofs.append(chain.trials.run(Recipe(), ()).passes))

    search = ReleaseSearch.objects.create(run=run, upgrade=run.revision.upgrades[0], versions=["3.9.1"])
    find_safe.perform(search.pk, None)()
    diagnose.perform(Job.objects.get(kind=Job.Kind.DIAGNOSE).subject_id, None)

    search.refresh_from_db()
    assert [each.passes for each in search.outcomes()] == proofs == [passes]


def test_a_fleet_that_told_of_the_output_tells_of_the_stopped_reader_too(settings, pair):
    settings.NOTIFY_URLS = ["json://all.example.test/"]
    net, app = pair
    stop_the_reader(pair)
    told = Notification.objects.filter(title__startswith="Stage blocked").order_by("pk")
    assert [each.body.partition(":")[0] for each in told] == [f"In {net.repository}", f"In {app.repository}"]


def test_a_fleet_tells_of_its_first_destructive_plan_after_a_milder_one(settings, operator, approver):
    settings.NOTIFY_URLS = ["json://all.example.test/"]
    it = StagedFleet(operator, approver, ["dev"], ["dev"], ["dev"], ["dev"])
    for member, result in zip(it, [NEW_OUTPUT, NEW_OUTPUT, destructive("a.b"), destructive("c.d")], strict=True):
        member.plan({"dev": result})
    assert Notification.objects.count() == 2


def test_a_reader_that_goes_without_a_changed_output_is_promoted_only_by_a_person(settings, pair, operator):
    settings.NOTIFY_URLS = ["json://all.example.test/"]
    net, app = pair
    freeze(app.campaign.stages.all(), promotes_itself=True, approvals=1)
    pair.plan({"dev-net": NEW_OUTPUT})
    app.approve("dev")
    campaigns.abandon(net.campaign, "It is bumped by hand", by=operator)
    advance(app)
    assert app.gate("dev").is_open
    assert not Promotion.objects.exists()
    assert "dev-app is not tested with new outputs" in Notification.objects.get(title__startswith="Promotion").body
    assert app.promote("dev")
