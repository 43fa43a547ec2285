"""Bad webhooks, a failing forge, many requests, and old ones."""

from collections import Counter
from datetime import timedelta
from unittest.mock import patch

from django.db.models.functions import Now
from django.utils import timezone

from campaigns import jobs as queue
from campaigns.models import Comparison, ComparisonRun, Document, Job, PullRequest, PullRequestWatch, Repository, Worker
from campaigns.workflow import polls, reports, retention
from runners.git import merges
from tests.support import jobs
from tests.support.estate import TAGS
from tests.support.judged import signed
from tests.support.staged import destructive

Kind = Job.Kind


def test_a_webhook_only_wakes_a_look_and_a_forged_or_replayed_one_wakes_nothing(it, client, settings):
    def send(path=f"/webhooks/{it.repository.pk}", **message):
        Job.objects.all().delete()
        return client.post(path, **message).status_code, set(Job.objects.values_list("kind", flat=True))

    claim = b'{"action": "opened", "number": 7, "pull_request": {"head": {"sha": "made-up"}}}'
    assert send(**signed("push", b"{}")) == (202, {"follow", "poll"})
    assert send(**signed("push", b"{}")) == (200, set())
    assert send(**signed("push", b"[]", "another secret")) == (403, set())
    assert send(**signed("push", b"[]") | {"data": b"[1]"}) == (403, set())
    assert send(data=b"[]", content_type="application/json") == (403, set())
    assert send(f"/webhooks/{10**30}", **signed("push", b"[]")) == (403, set())
    assert send(**signed("push", b" " * (settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1))) == (413, set())
    assert send(**signed("pull_request", claim)) == (202, {"poll"})
    it.work()
    assert not PullRequest.objects.exists()


def test_a_huge_diff_is_red_and_says_why(it):
    pull = it.propose({f"docs/{number}.md": "" for number in range(4)})
    with patch.object(merges, "MOST_FILES", 3):
        it.poll()
    assert it.status(pull) == "failure: The head changes 4 files, and Lockstep compares at most 3. Split it."


def test_a_failing_forge_is_shown_left_in_peace_and_caught_up_with(it, read):
    pull = it.propose({"README.md": "One"})
    it.poll(only=[Kind.REPORT, Kind.COMPARE])
    assert it.history(first := pull.commit) == ["pending", "success"]

    pull.commit = it.push_branch(pull.ref, {"README.md": "Two"})
    it.poll(only=[])
    it.forge.script = [(502, {}, {})] * 9
    it.work()
    assert "The forge may show an older verdict than this page. 127.0.0.1 answered 502" in read(
        it.row(pull).get_absolute_url()
    )
    it.forge.script = [(429, {}, {"Retry-After": 600})]
    it.poll()
    asked = len(it.forge.requests)
    PullRequestWatch.objects.update(polled_at=None)
    polls.schedule()
    assert not Job.objects.exists()
    it.poll()
    assert len(it.forge.requests) == asked

    PullRequestWatch.objects.update(paused_until=None)
    polls.schedule()
    it.work()
    assert (it.history(first)[-1], it.history(pull.commit)[-1]) == ("pending", "success")
    assert "older verdict" not in read(it.row(pull).get_absolute_url())


def test_a_forge_that_cannot_list_its_requests_still_has_its_greens_taken_back(it):
    moved, unaffected = it.propose(pins={"dev": TAGS[1]}), it.propose({"README.md": "One"})
    it.poll()
    with patch.object(it.forge, "list_pulls", return_value=(502, {})):
        PullRequestWatch.objects.update(failing_since=timezone.now() - timedelta(minutes=4))
        it.poll()
        it.results["dev"] = destructive()
        it.push({"envs/dev/more.tf": "# more\n"})
        assert (it.history(moved.commit)[-1], it.history(unaffected.commit)[-1]) == ("failure", "success")

        PullRequestWatch.objects.update(polled_at=timezone.now() - timedelta(minutes=10))
        polls.schedule()
        assert not Job.objects.exists(), "the polls back off"
        it.poll()
        assert it.status(unaffected).startswith("pending: Lockstep cannot list the requests")
    it.poll()
    assert it.history(unaffected.commit)[-1] == "success"


def test_no_green_is_among_the_last_statuses_that_github_takes(it, read):
    crowded, full = it.propose({"README.md": "One"}), it.propose({"README.md": "Two"})
    for pull, context in (crowded, "another"), (full, "lockstep"):
        it.forge.history[pull.commit] = [{"context": context, "state": "pending"}] * 998
    it.poll()
    assert (it.history(crowded.commit), it.history(full.commit)) == (["pending", "success"], ["pending"])
    assert "Push a new commit." in read(it.row(full).get_absolute_url())


def test_a_green_whose_answer_was_lost_is_taken_back_even_after_a_refusal(it):
    pull = it.propose({"README.md": "One"})
    it.poll(only=[Kind.REPORT])
    it.forge.script = [None, None, lambda usual: usual() and (502, {}, {})]
    it.work()
    assert it.status(pull).startswith("success")

    pull.state = "closed"
    it.poll(only=[])
    it.forge.script = [(404, {"message": "Not Found"}, {})]  # as for a token that has lost its access
    it.work()
    it.poll()
    assert it.status(pull).startswith("success"), "a refusal is not asked for again at every poll"
    reports.retry_refused()
    it.poll()
    assert it.status(pull).startswith("pending")


def test_200_requests_cost_three_conditional_requests_when_nothing_moved(it, django_assert_max_num_queries):
    for number in range(200):
        it.open(f"{number + 1:040x}", f"renovate/{number}")
    it.poll(only=[Kind.REPORT])
    assert len(it.forge.statuses) == 200
    it.forge.answers.clear()
    with django_assert_max_num_queries(30):
        it.poll(only=[Kind.REPORT])
    assert [status for status, _ in it.forge.answers] == [304] * 3


def test_200_requests_starve_no_campaign(staged):
    Worker.objects.create(name="one", queues=["default"], concurrency=4, seen_at=Now())
    it = staged(["dev"])
    Job.objects.all().delete()
    for kind in Kind.COMPARE, Kind.RECHECK, Kind.PLAN_HEAD:
        queue.enqueue(kind, range(200))
    Job.objects.update(repository=it.repository)
    queue.enqueue(Kind.PLAN, range(500), campaign=it.campaign)
    for kind in Kind.REVISE, Kind.DELIVER:
        queue.enqueue(kind, [1], campaign=it.campaign)
    queue.enqueue(Kind.REPORT, [it.repository.pk])

    short = Counter(job.kind for job in iter(lambda: jobs.claim(jobs.SHORT), None))
    assert short == {"revise": 1, "deliver": 1, "report": 1, "recheck": 2}
    assert Counter(jobs.claim(jobs.PLANS).kind for _ in range(4)) == {"plan_head": 2, "plan": 2}
    it.campaign.jobs.all().delete()
    assert [jobs.claim(jobs.PLANS).kind for _ in range(2)] == ["plan_head"] * 2, "no slot is left idle"


def test_old_comparisons_go_and_those_of_open_requests_stay(it):
    closed, pushed = it.propose(pins={"dev": TAGS[1]}), it.propose(pins={"prod": TAGS[1]})
    it.poll()
    closed.state, pushed.commit = "closed", it.push_branch(pushed.ref, pins={"prod": TAGS[2]})
    it.poll()

    def counts():
        return [model.objects.count() for model in (PullRequest, Comparison, ComparisonRun, Document)]

    retention.prune()
    assert counts() == [2, 3, 3, 3]
    with patch.object(timezone, "now", return_value=timezone.now() + timedelta(days=31)):
        retention.prune()
    assert counts() == [1, 1, 1, 1]
    assert it.row(pushed).comparison.runs.get().changes()


def test_failing_forges_have_one_slot_between_them(db):
    for name, error in ("dead", "No answer"), ("dead too", "No answer"), ("healthy", ""):
        watch = PullRequestWatch.objects.create(repository=Repository.objects.create(name=name), poll_error=error)
        queue.enqueue(Kind.POLL, [watch.pk])
    assert [job.repository.name for job in iter(jobs.claim, None)] == ["dead", "healthy"]
