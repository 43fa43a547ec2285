"""One campaign or fleet for a release, and what becomes of it."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from campaigns.models import Campaign, Event, Fleet, Notification, ReleaseSearch, Review, Rule, Run
from campaigns.rules.evaluation import evaluate
from campaigns.workflow import campaigns, diagnoses, openings, rules, runs
from campaigns.workflow.steps import fleets
from runners.diagnosis.advice import Advice, Cause, Diagnosis, Kind, Suggestion, TriedRelease
from runners.result import RunResult, Verdict
from runners.spec import Upgrade, UpgradeKind
from tests.support.rules import AWS, RANDOM
from tests.support.staged import CLEAN, approve, promote

MONDAY = datetime(2030, 1, 7, 9, 30, tzinfo=UTC)


@pytest.fixture
def behind(it):
    it.repository("a", {AWS: "5.0.0", RANDOM: "3.0.0"}, lock_file=".terraform.lock.hcl")
    it.publish(AWS, "5.0.0", "5.1.0")
    it.publish(RANDOM, "3.0.0")
    return it


def plan(campaign, result=CLEAN):
    for run in Run.objects.filter(rollout__campaign=campaign, status__in=Run.LIVE):
        runs.finish(run.pk, result)


def pass_dev(it, campaign):
    it.build(campaign)
    plan(campaign)
    promote(campaign, "dev", it.operator)


def at(moment):
    return patch("django.utils.timezone.now", return_value=moment)


def test_a_release_gets_one_campaign_whoever_sees_it_again(behind):
    behind.rule(AWS)
    behind.rule("*", name="second")
    stale = evaluate(list(Rule.objects.all()))
    assert behind.evaluate() == ["a: hashicorp/aws 5.1.0"]
    behind.publish(AWS, "5.1.0")
    openings.store(stale)
    behind.evaluate()
    assert Campaign.objects.get().opener == "rule:rule"
    assert "has a campaign already in a" in behind.reasons("second")


def test_the_rule_is_the_actor_and_its_writer_may_approve(behind):
    behind.publish(AWS, "5.2.0")
    behind.rule(AWS, skip=["5.2.0"])
    behind.evaluate()
    campaign = Campaign.objects.get()
    events = Event.objects.filter(campaign_id=campaign.pk, kind__in=["campaign.created", "rule.opened"])
    assert [event.actor for event in events] == ["rule:rule"] * 2
    assert events.get(kind="rule.opened").data["terms"]["skip"] == ["5.2.0"]
    pass_dev(behind, campaign)
    plan(campaign)
    assert approve(campaign, "prod", behind.operator).by == behind.operator


@pytest.mark.parametrize("repositories", ["a", "ab"])
def test_a_newer_release_replaces_one_that_has_promoted_nothing(it, repositories):
    for name in repositories:
        it.repository(name, {AWS: "5.0.0"})
    it.publish(AWS, "5.0.0", "5.1.0")
    it.rule(AWS, max_open=1)
    it.evaluate()
    it.publish(AWS, "5.2.0")
    assert it.evaluate() == [f"{name}: hashicorp/aws 5.2.0" for name in repositories]
    assert {event.actor for event in Event.objects.filter(kind="campaign.abandoned")} == {"rule:rule"}
    assert Fleet.objects.filter(status="open").count() == len(repositories) - 1


def test_a_newer_release_waits_for_one_that_has_promoted(behind):
    behind.rule(AWS)
    behind.evaluate()
    campaign = Campaign.objects.get()
    pass_dev(behind, campaign)
    behind.publish(AWS, "5.2.0")
    assert behind.evaluate() == ["a: hashicorp/aws 5.1.0"]
    assert f"waits for campaign {campaign.pk}, which has promoted a stage" in behind.reasons()
    campaigns.abandon(campaign, "", by=behind.operator)
    assert behind.evaluate() == ["a: hashicorp/aws 5.2.0"]


def test_a_repository_that_was_set_aside_holds_up_only_itself(behind):
    behind.repository("b", {AWS: "5.0.0"})
    behind.publish(AWS, "5.0.0", "5.1.0")
    behind.rule(AWS, max_open=1)
    behind.evaluate()
    first, second = Campaign.objects.order_by("pk")
    Campaign.objects.filter(pk=second.pk).update(set_aside="It is frozen")
    pass_dev(behind, first)
    behind.publish(AWS, "5.2.0")
    assert behind.evaluate() == ["a: hashicorp/aws 5.1.0", "b: hashicorp/aws 5.1.0"]
    Campaign.objects.filter(pk=first.pk).update(status="complete")
    assert behind.evaluate() == ["a: hashicorp/aws 5.2.0", "b: hashicorp/aws 5.1.0"]


def test_what_a_person_opened_or_changed_is_never_replaced(behind):
    repository = behind.repository("b", {RANDOM: "3.0.0"})
    behind.publish(RANDOM, "3.0.0")
    chosen = list(repository.environments.values_list("pk", flat=True))
    campaigns.create(repository, [Upgrade(UpgradeKind.PROVIDER, RANDOM, "3.0.5")], chosen, by=behind.operator)
    behind.rule(AWS)
    behind.evaluate()
    older = Upgrade(UpgradeKind.PROVIDER, AWS, "5.0.9")
    campaigns.retarget(Campaign.objects.get(rule__name="rule"), [older], by=behind.operator)
    behind.rule(RANDOM, name="second", repositories=["b"])
    behind.publish(AWS, "5.2.0")
    behind.publish(RANDOM, "3.1.0")
    assert behind.evaluate() == ["a: hashicorp/aws 5.0.9", "b: hashicorp/random 3.0.5"]


def test_an_abandoned_release_is_not_opened_again_by_any_rule_or_in_a_new_repository(behind):
    behind.repository("b", {AWS: "5.0.0"})
    behind.publish(AWS, "5.0.0", "5.1.0")
    rule = behind.rule(AWS)
    behind.evaluate()
    fleets.abandon(Fleet.objects.get(), "Not this one", by=behind.operator)
    behind.repository("c", {AWS: "5.0.0"})
    behind.publish(AWS, "5.0.0", "5.1.0")
    assert behind.evaluate() == []
    assert "was abandoned, and is not opened again" in behind.reasons()
    rules.remove(rule, by=behind.operator)
    behind.rule(AWS, repositories=["a", "b"])
    assert behind.evaluate() == []


def test_no_more_are_open_than_the_limit(behind):
    behind.publish(RANDOM, "3.1.0")
    behind.rule("*", max_open=1)
    assert behind.evaluate() == ["a: hashicorp/aws 5.1.0"]
    assert "only 1 open at once" in behind.reasons()
    campaigns.abandon(Campaign.objects.get(), "", by=behind.operator)
    assert behind.evaluate() == ["a: hashicorp/random 3.1.0"]


def test_sources_that_move_together_share_a_campaign_and_its_successor(behind):
    behind.publish(RANDOM, "3.1.0")
    behind.rule(AWS, RANDOM, together=True)
    assert behind.evaluate() == ["a: hashicorp/aws 5.1.0, hashicorp/random 3.1.0"]
    behind.publish(AWS, "5.2.0")
    assert behind.evaluate() == behind.evaluate() == ["a: hashicorp/random 3.1.0, hashicorp/aws 5.2.0"]
    assert Campaign.objects.count() == 2


def test_a_source_waits_for_the_age_of_one_that_moves_with_it(behind):
    behind.age(72)
    behind.publish(RANDOM, "3.1.0")
    behind.rule(AWS, RANDOM, together=True, min_age_hours=72)
    assert behind.evaluate() == []
    behind.age(72)
    assert behind.evaluate() == ["a: hashicorp/aws 5.1.0, hashicorp/random 3.1.0"]


def test_it_opens_only_within_its_schedule(behind):
    behind.rule(AWS, schedule="Mon 11:00-12:00 Europe/Berlin")
    with at(MONDAY):
        assert behind.evaluate() == []
    assert "can open on Mon 2030-01-07 at 11:00 Europe/Berlin" in behind.reasons()
    with at(MONDAY + timedelta(hours=1)):
        assert behind.evaluate() == ["a: hashicorp/aws 5.1.0"]


def test_init_upgrade_runs_once_in_each_window(behind):
    behind.rule(init_upgrade=True, schedule="Mon 09:00-12:00 UTC")
    counts = []
    for hours in -1, 0, 1, 24, 7 * 24:
        with at(MONDAY + timedelta(hours=hours)):
            counts.append((len(behind.evaluate()), Campaign.objects.count()))
    assert counts == [(0, 0), (1, 1), (1, 1), (1, 1), (1, 2)]
    recorded = Event.objects.filter(kind="rule.opened").last().data["terms"]
    assert set(Rule.TERMS) - recorded.keys() == {"up_to", "min_age_hours"}


def test_one_switch_pauses_every_rule_even_in_mid_evaluation(behind):
    evaluated = evaluate([behind.rule(AWS)])
    rules.pause(by=behind.operator)
    openings.store(evaluated)
    assert behind.evaluate() == []
    rules.resume(by=behind.operator)
    assert behind.evaluate() == ["a: hashicorp/aws 5.1.0"]


def test_an_evaluation_of_earlier_terms_opens_nothing(behind):
    evaluated = evaluate([behind.rule(AWS)])
    changed = Rule.objects.get()
    changed.skip = ["5.1.0"]
    rules.change(changed, by=behind.operator)
    openings.store(evaluated)
    assert behind.evaluate() == []


@pytest.fixture
def red(behind, settings):
    settings.NOTIFY_URLS, settings.SUGGEST = ["json://127.0.0.1/unused"], True
    behind.rule(AWS)
    behind.evaluate()
    behind.build(campaign := Campaign.objects.get())
    plan(campaign, RunResult.failure("Unsupported argument"))
    return campaign


def advice(kind, *suggestions):
    cause = Cause(kind=kind, message="It is gone.")
    return Advice(
        diagnosis=Diagnosis(kind=kind, message="It is gone.", environment="dev", causes=(cause,)),
        suggestions=suggestions,
    )


def told():
    return list(Notification.objects.filter(title__startswith="Advice").values_list("body", flat=True))


def test_a_red_run_gets_its_fix_and_the_nearest_safe_release_and_nothing_is_decided(red):
    fix = Suggestion(kind="moved", summary="Move it.", patch="", proven=True, verdict=Verdict.NO_CHANGES, outcome="")
    diagnoses.store(red.diagnoses.get().pk, advice(Kind.RENAMED, fix))
    search, nearby = ReleaseSearch.objects.get(), ["5.1.1", "5.0.9", "5.0.8"]
    for version in nearby:
        assert told() == []
        tried = TriedRelease(version=version, verdict=Verdict.NO_CHANGES, passes=version != "5.1.1", summary="")
        diagnoses.store_search(search.pk, nearby, tried)
    (body,) = told()
    assert "dev is red. It is gone.\nProven fix: Move it.\n" in body
    assert "Nearest release of hashicorp/aws that passes there: 5.0.9." in body
    assert Event.objects.get(kind="search.requested").actor == "rule:rule"
    red.refresh_from_db()
    assert (red.fixes, red.targets()[0].target, Review.objects.count()) == ([], "5.1.0", 0)


def test_no_release_is_sought_where_access_is_the_cause(red):
    diagnoses.store(red.diagnoses.get().pk, advice(Kind.ACCESS))
    assert (ReleaseSearch.objects.count(), len(told())) == (0, 1)


def test_a_search_that_fails_still_tells_people_and_is_not_repeated(red):
    diagnoses.store(red.diagnoses.get().pk, advice(Kind.RENAMED))
    diagnoses.fail_search(ReleaseSearch.objects.get().pk, "The registry is down.")
    (body,) = told()
    assert "that was tried" not in body
    assert ReleaseSearch.objects.count() == 1
