"""No repository holds more than its share of the slots."""

from collections import Counter
from datetime import timedelta

import pytest
from django.db.models.functions import Now

from campaigns.jobs import shares
from campaigns.models import Job, Repository, Worker
from campaigns.worker import leases
from tests.support import jobs


@pytest.fixture
def queue(db):
    def add(name, kind, count, error=""):
        repository = Repository.objects.create(name=name, scan_error=error) if name else None
        first = Job.objects.count()
        Job.objects.bulk_create(Job(kind=kind, subject_id=first + pk, repository=repository) for pk in range(count))

    return add


def started():
    return Counter(str(job.repository) for job in iter(jobs.claim, None))


def test_one_repository_takes_two_short_slots_of_each_worker(queue):
    queue("busy", Job.Kind.REVISE, 9)
    queue("other", Job.Kind.SCAN, 1)
    queue(None, Job.Kind.NOTIFY, 3)
    assert started() == {"busy": 2, "other": 1, "None": 3}
    for name in "one", "two":
        Worker.objects.create(name=name, queues=["default"], concurrency=1, seen_at=Now())
    assert started() == {"busy": 2}


def test_failing_repositories_have_one_share_between_them(queue):
    for number in range(5):
        queue(f"sick-{number}", Job.Kind.FOLLOW, 1, error="No answer")
    queue("healthy", Job.Kind.FOLLOW, 1)
    queue(None, Job.Kind.NOTIFY, 1)
    assert started() == {"sick-0": 1, "sick-1": 1, "healthy": 1, "None": 1}


def test_failing_repositories_take_half_the_plan_slots(queue):
    Worker.objects.create(name="one", queues=["default"], concurrency=4, seen_at=Now())
    queue("sick", Job.Kind.PLAN, 9, error="No answer")
    queue("healthy", Job.Kind.PLAN, 9)
    assert started() == {"sick": 2, "healthy": 9}


def test_a_failing_repository_builds_comparisons_within_that_share_and_its_forge_is_still_told(queue):
    queue("sick", Job.Kind.REVISE, 2, error="No answer")
    assert started() == {"sick": 2}
    sick = Repository.objects.get()
    for kind in Job.Kind.COMPARE, Job.Kind.REPORT:
        Job.objects.create(kind=kind, subject_id=9, repository=sick)
    assert [job.kind for job in iter(jobs.claim, None)] == [Job.Kind.REPORT]


def test_stalled_plans_keep_half_of_the_slots_and_give_up_the_rest_for_a_healthy_one(queue):
    Worker.objects.create(name="one", queues=["default"], concurrency=4, seen_at=Now())
    queue("stalled", Job.Kind.PLAN, 9)
    held = [jobs.claim() for _ in range(4)]
    for job in held:
        leases.renew(job, is_stalled=True)
    queue("sick", Job.Kind.PLAN, 1, error="No answer")
    assert not any(map(shares.must_give_way, held))

    queue("healthy", Job.Kind.PLAN, 1)
    assert list(map(shares.must_give_way, held)) == [False, False, True, True]
    with leases.putting_back(Job.objects.get(pk=held[-1].pk), timedelta()):
        pass
    assert started() == {"healthy": 1}
    assert not any(map(shares.must_give_way, held[:-1]))

    for job in held[:-1]:
        leases.renew(job)
    assert started() == {"stalled": 6, "sick": 1}
