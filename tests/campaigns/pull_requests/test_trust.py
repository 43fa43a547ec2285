"""Whose code is planned, who may say so, and what a comment gives away."""

from msgspec.structs import replace

from campaigns.models import Campaign, ComparisonRun, Event, PullRequestWatch
from campaigns.workflow import comparison_runs, variables
from runners.result import Action, AttributeChange, RunResult
from tests.support.compared import ADVICE
from tests.support.estate import TAGS
from tests.support.judged import SECRET
from tests.support.staged import destructive, person
from tests.support.story import script


def post(client, path, **body):
    return client.post(f"/api/v1/{path}", body, content_type="application/json")


def test_any_other_request_waits_for_an_operator_to_allow_that_very_commit(it, operator, read):
    forked = it.propose(pins={"dev": TAGS[1]}, is_fork=True)
    code = it.propose({"envs/dev/run.tf": 'data "external" "x" {}\n'})
    unreleased = it.propose(pins={"dev": "main"})
    it.poll()
    assert ComparisonRun.objects.count() == 0
    for pull in forked, code, unreleased:
        assert it.status(pull) == "pending: An operator must allow this commit to be planned in 1 environment."
    assert "It adds `envs/dev/run.tf`." in it.comments(code)[0]
    assert f"Allow {forked.commit[:12]}" in read(it.row(forked).get_absolute_url())

    allow = f"comparisons/{it.row(forked).comparison_id}/allow"
    assert post(script(person("reader", "auditor")), allow, commit=forked.commit).status_code == 403
    assert post(script(operator), allow, commit=code.commit).status_code == 409
    assert post(script(operator), allow, commit=forked.commit).status_code == 200
    it.work()
    assert it.history(forked.commit)[-1] == "success"
    event = Event.objects.get(kind="comparison.allowed")
    assert (event.actor, event.data["commit"]) == ("operator", forked.commit)

    forked.commit = it.push_branch(forked.ref, pins={"dev": TAGS[2]})
    it.poll()
    assert (it.row(forked).comparison.state, ComparisonRun.objects.count()) == ("waiting", 1)
    assert post(script(operator), allow, commit=forked.commit).status_code == 409


def test_a_comment_keeps_text_as_text_and_has_values_only_if_an_admin_allows_them(it, settings):
    settings.SUGGEST = True
    hostile = 'a["`\n/merge @all <img src=x>"]'
    [finding] = destructive(hostile).caused
    change = AttributeChange(path="size", before="old-value", after="new-value")
    it.results["dev"] = replace(destructive(), caused=(replace(finding, action=Action.REPLACE, attributes=(change,)),))
    it.results["prod"] = RunResult.failure("The provider refused quoted-value.")
    pull = it.propose(pins={"dev": TAGS[1], "prod": TAGS[1]})
    it.poll()
    comparison_runs.store_diagnosis(ComparisonRun.objects.get(environment=it.environment("dev")).diagnosis_id, ADVICE)
    it.work()
    [comment] = it.comments(pull)
    assert '- replace `` a["` /merge @all <img src=x>"] ``: `size`' in comment
    assert "**Proven fix**, planned in `dev`: Add 1 moved block" in comment
    assert "-value" not in comment

    it.set(shows_values=True)
    [comment] = it.comments(pull)
    assert "`size` from `old-value` to `new-value`" in comment
    assert "quoted-value" in comment
    assert "```diff\n+moved {" in comment


def test_rolling_out_starts_a_campaign_and_holds_the_green_back_while_it_is_open(it, operator, web):
    pull, split = it.propose(pins={"dev": TAGS[1], "prod": TAGS[1]}), it.propose(pins={"dev": TAGS[1], "prod": TAGS[2]})
    it.poll()
    client, path = script(operator), f"pull-requests/{it.row(pull).pk}/roll-out"
    assert "two targets" in post(client, f"pull-requests/{it.row(split).pk}/roll-out", commit=split.commit).text
    assert post(client, path, commit=split.commit).status_code == 409
    assert "through the stages, in 2 environments" in web.post(f"/{path}/", {"commit": pull.commit}).text
    assert post(client, path, commit=pull.commit).status_code == 201
    assert "rolling it out already" in post(client, path, commit=pull.commit).text
    it.work()
    campaign = Campaign.objects.get()
    assert ([each.target for each in campaign.targets()], list(campaign.shapers.all())) == ([TAGS[1]], [operator])
    assert it.states(campaign).keys() == {"dev", "prod"}
    assert it.status(pull) == f"pending: Campaign {campaign.pk} is rolling it out in stages."
    listed = client.get(f"/api/v1/pull-requests?repository={it.repository.pk}&state=open").json()["items"]
    assert [(each["verdict"], each["campaign_id"]) for each in listed] == [("passes", campaign.pk), ("passes", None)]


def test_judging_needs_a_forge_and_a_token_and_its_secret_is_never_shown(staged, admin, read):
    repository, client = staged(["dev"]).repository, script(admin)

    def change(**body):
        path = f"/api/v1/repositories/{repository.pk}/pull-request-settings"
        return client.patch(path, body, content_type="application/json")

    assert "does not know which forge" in change(enabled=True).json()["detail"]
    assert "at least 16 characters" in change(webhook_secret="short").json()["detail"]
    answer = change(webhook_secret=SECRET)
    assert (answer.json()["enabled"], answer.json()["has_webhook_secret"]) == (False, True)
    assert change(shows_values=True).json()["has_webhook_secret"]
    stored = PullRequestWatch.objects.get().encrypted_webhook_secret
    assert SECRET not in f"{answer.text}{stored}{list(Event.objects.values())}"
    assert "Forget the webhook secret" in read(f"/repositories/{repository.pk}/pull-requests/settings/")
    assert variables.reencrypt() == 1
    assert not change(forget_webhook_secret=True).json()["has_webhook_secret"]
