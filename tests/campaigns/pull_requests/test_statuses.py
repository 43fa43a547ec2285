"""The status follows the request, its base and the settings, and no green outlasts what it was true of."""

from datetime import timedelta
from unittest.mock import patch

import pytest
from django.utils import timezone

from campaigns.delivery.forges.github import GitHub
from campaigns.errors import Refused
from campaigns.models import CommitStatus, Comparison, ComparisonRun, Job, PullRequestWatch, Repository, Variable
from campaigns.workflow import environments, polls, pull_requests, repositories, stages, variables
from runners.errors import RunnerError
from tests.support.estate import TAGS
from tests.support.staged import destructive

Kind = Job.Kind
GREEN = "success: Passes in 1 environment."


def green(it, name="dev"):
    pull = it.propose(pins={name: TAGS[1]})
    it.poll()
    assert it.status(pull) == GREEN
    return pull


def test_a_push_takes_the_old_heads_green_back_and_the_one_comment_follows(it, read):
    pull = green(it)
    first, row = pull.commit, it.row(pull)
    assert it.history(first) == ["pending", "success"]
    assert it.statuses(first)[-1]["target_url"] == f"https://lockstep.example.test/pull-requests/{row.pk}/"
    assert f"`{first[:12]}` passes" in it.comments(pull)[0]
    assert "from v1.0.0 to v1.1.0" in read(row.get_absolute_url())

    it.results["dev"] = destructive()
    pull.commit = it.push_branch(pull.ref, pins={"dev": TAGS[2]}, start=first)
    it.poll(only=[Kind.REPORT])
    assert (it.history(first)[-1], it.history(pull.commit)) == ("pending", ["pending"])
    assert "No earlier verdict counts." in it.comments(pull)[0]
    it.work()
    assert it.status(pull).startswith("failure: Does not pass in 1 of 1 environment")
    [comment] = it.comments(pull)
    assert "delete `random_pet.name`" in comment
    assert "#1 Update app by stranger main ✕ Does not pass" in read(f"/repositories/{it.repository.pk}/pull-requests/")


def test_a_request_that_affects_nothing_is_green_with_no_plan_and_no_comment(it):
    pull = it.propose({"README.md": "Hello"}, is_fork=True)
    it.poll()
    assert it.status(pull) == "success: It affects no environment."
    assert (it.comments(pull), ComparisonRun.objects.count()) == ([], 0)


def test_only_a_base_or_a_variable_that_matters_plans_again(it, admin):
    pull = green(it)
    it.pin("prod", TAGS[2])
    it.push()
    variables.put(
        Variable(repository=it.repository, name="TF_VAR_a", environment=it.environment("prod")), "1", by=admin
    )
    it.work()
    assert (it.history(pull.commit), ComparisonRun.objects.count()) == (["pending", "success"], 1)

    it.results["dev"] = destructive()
    it.push({"envs/dev/more.tf": "# more\n"})
    assert it.history(pull.commit)[2:] == ["pending", "failure"]
    it.results.clear()
    variables.put(Variable(repository=it.repository, name="TF_VAR_a"), "2", by=admin)
    it.work()
    assert it.history(pull.commit)[4:] == ["pending", "success"]


def test_a_base_that_moves_during_the_plan_gets_no_green_from_it(it):
    pull = it.propose(pins={"dev": TAGS[1]})
    it.poll(only=[Kind.REPORT, Kind.COMPARE])
    it.pin("dev", TAGS[2])
    it.push(notice=False)
    it.work()
    assert it.history(pull.commit) == ["pending", "failure"]
    assert "conflicts with the base in envs/dev/main.tf" in it.status(pull)


def test_a_request_that_is_closed_in_mid_plan_gets_no_green(it):
    seen, unseen = it.propose(pins={"dev": TAGS[1]}), it.propose(pins={"prod": TAGS[1]})
    it.poll(only=[Kind.REPORT, Kind.COMPARE])
    seen.state = "closed"
    it.poll(only=[])
    unseen.state = "closed"
    it.work()
    assert {*it.history(seen.commit), *it.history(unseen.commit)} == {"pending"}
    assert (it.row(seen).comparison.state, it.row(seen).comparison.runs.get().status) == ("dropped", "cancelled")
    assert (it.row(unseen).state, CommitStatus.objects.count()) == ("closed", 0)


def test_a_commit_has_the_worst_verdict_of_the_branches_that_it_is_aimed_at(it, admin):
    it.box.git("push", "-q", "origin", "main:refs/heads/live")
    prod = it.environment("prod")
    prod.branch = "live"
    environments.save(prod, by=admin)
    it.results["prod"] = destructive()
    pull = it.propose(pins={"dev": TAGS[1], "prod": TAGS[1]}, base="feature")
    it.poll()
    assert it.history(pull.commit) == [], "a green would follow the commit to a branch that has environments"

    pull.base = "main"
    it.open(pull.commit, is_fork=True)
    it.poll()
    assert it.status(pull) == "success: #1: Passes in 1 environment."
    other = it.open(pull.commit, base="live")
    it.poll()
    assert it.status(pull).startswith("failure: #3: ")
    other.state = "closed"
    it.poll()
    assert it.history(pull.commit) == ["pending", "success", "pending", "failure", "success"]
    pull.base = "live"
    it.poll()
    assert it.history(pull.commit)[5:] == ["pending", "failure"]


def test_a_request_is_judged_once_its_target_has_an_environment(it, admin):
    it.box.git("push", "-q", "origin", "main:refs/heads/live")
    pull = it.propose(pins={"prod": TAGS[1]}, base="live")
    it.poll()
    prod = it.environment("prod")
    for prod.branch, history in ("live", ["pending", "success"]), ("", ["pending", "success", "pending"]):
        environments.save(prod, by=admin)
        it.work()
        assert it.history(pull.commit)[: len(history)] == history
    assert (it.history(pull.commit)[-1], it.row(pull).comparison) == ("pending", None)


def test_a_stage_that_allows_a_lower_age_has_older_plans_made_again(it, admin):
    pull, stage = green(it), it.environment("dev").stage
    ComparisonRun.objects.update(ended_at=timezone.now() - timedelta(hours=2))
    stage.max_run_age_hours = 1
    stages.save(stage, by=admin)
    it.poll()
    assert (it.history(pull.commit)[2:], ComparisonRun.objects.count()) == (["pending", "success"], 2)


def test_a_gates_green_goes_while_git_cannot_be_read(it):
    delivery = it.promote(it.upgrade(), "dev")
    [own] = it.forge.pulls
    own.commit = delivery.commit
    it.notice_branches()
    assert it.status(own) == "success: dev passed its gate."
    it.bare.rename(it.bare.with_name("away"))
    it.notice_branches()
    assert it.status(own) == "pending: Lockstep has not seen the base branch lately."


def test_a_green_stays_on_a_merged_request_but_not_when_judging_ends(it, admin):
    merged, still_open = green(it), green(it, "prod")
    merged.state = "merged"
    it.box.git("merge", "-q", merged.commit)
    it.push()
    assert (it.history(merged.commit), it.row(merged).comparison.state) == (["pending", "success"], "passes")
    with pytest.raises(Refused, match="Turn that off first"):
        repositories.archive(it.repository, by=admin)
    it.set(enabled=False)
    assert (it.history(merged.commit)[-1], it.history(still_open.commit)[-1]) == ("success", "pending")
    assert "no longer kept current" in it.comments(still_open)[0]
    repositories.archive(it.repository, by=admin)


def edit(it, **settings):
    edited = Repository.objects.get()
    for name, value in settings.items():
        setattr(edited, name, value)
    return repositories.save(edited, {}, by=it.admin)


def test_a_repository_goes_to_another_project_only_once_its_greens_are_taken_back(it):
    pull = green(it)
    edit(it, name="renamed", api_url=f"{it.forge.api}/")
    for settings in {"api_project": "team/other"}, {"api_url": f"{it.forge.url}/other"}, {"delivery_mode": "branch"}:
        with pytest.raises(Refused, match="Turn that off first"):
            edit(it, **settings)
    it.work()
    pull_requests.save_watch(PullRequestWatch(repository=it.repository), {}, by=it.admin)
    with pytest.raises(Refused, match=r"not yet taken back\. Try again"):
        edit(it, api_project="team/other")
    with patch.object(GitHub, "set_status", side_effect=RunnerError("No answer.")):
        it.work()
    with pytest.raises(Refused, match=r"The last try failed: No answer\. If that project is gone"):
        edit(it, api_project="team/other")
    assert it.status(pull) == GREEN
    polls.schedule()
    it.work()
    assert it.history(pull.commit)[-1] == "pending"
    assert edit(it, api_project="team/other").api_project == "team/other"


def test_a_gates_green_keeps_the_repository_at_its_project_too(it):
    it.set(enabled=False)
    delivery = it.promote(it.upgrade(), "dev")
    [own] = it.forge.pulls
    own.commit = delivery.commit
    it.notice_branches()
    with pytest.raises(Refused, match=f"its own request for {delivery.ref}"):
        edit(it, api_project="team/other")
    own.state = "closed"
    it.notice_branches()
    assert it.history(own.commit)[-2:] == ["success", "failure"]
    assert edit(it, api_project="team/other").api_project == "team/other"


def test_a_green_goes_when_its_plan_expires_or_its_base_cannot_be_read(it):
    pull, long_ago = green(it), timezone.now() - timedelta(days=9)
    ComparisonRun.objects.update(ended_at=long_ago)
    Comparison.objects.update(due_at=long_ago)
    it.poll()
    assert (it.history(pull.commit)[2:], ComparisonRun.objects.count()) == (["pending", "success"], 2)
    Repository.objects.update(scan_error="No answer", seen_at=long_ago)
    it.poll()
    assert it.status(pull) == "pending: Lockstep cannot read main, which may have moved."


def test_a_branch_named_like_locksteps_is_judged_and_its_own_request_is_left_to_the_gate(it):
    delivery = it.promote(it.upgrade(), "dev")
    [own] = it.forge.pulls
    own.commit = delivery.commit
    it.results["prod"] = destructive()
    named = it.propose(pins={"prod": TAGS[1]}, branch=delivery.ref.replace("dev", "prod"))
    forked = it.open(it.push_branch("fork", pins={"prod": TAGS[2]}), delivery.ref, is_fork=True)
    copied = it.open(own.commit)
    it.poll()
    assert (it.row(own).delivery, it.row(own).comparison, it.comments(own)) == (delivery, None, [])
    assert (it.history(named.commit)[-1], it.row(forked).comparison.state) == ("failure", "waiting")
    assert it.row(copied).comparison.state == "passes"
    assert {each["description"] for each in it.statuses(own.commit)} == {"dev passed its gate."}

    copied.base = "live"
    it.poll()
    assert it.history(own.commit)[-1] != "success"
