"""However an attempt goes, its run gets one result."""

import errno
import logging
import threading
from contextlib import nullcontext
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import OperationalError
from django.db.models.functions import Now

from campaigns.config import logs
from campaigns.models import Event, Job
from campaigns.worker import attempts, heartbeat, leases, sweeper
from campaigns.worker.handlers import plan
from campaigns.workflow import runs
from runners.errors import Cancelled, TransientError
from runners.host import Host
from runners.result import RunResult
from tests.support.staged import CLEAN, destructive

NETWORK = RunResult.failure("dial tcp: connection refused", transient=True)


@pytest.fixture
def attempt(planned, claim, monkeypatch):
    """One attempt, in which the engine's part gives this result, raises this error or calls this function."""
    monkeypatch.setattr(attempts, "beating", lambda job, cancel: nullcontext(Host(home=settings.HOME)))

    def make(outcome):
        def run(spec, host, whole_patch):
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome() if callable(outcome) else outcome

        monkeypatch.setattr(plan, "run", run)
        Job.objects.update(due_at=Now())
        attempts.attempt(claim(), threading.Event())
        planned.refresh_from_db()
        return planned

    return make


def test_a_transient_failure_is_repeated_after_a_pause_with_its_reason_shown(attempt, claim, client, operator):
    run = attempt(NETWORK)
    assert run.status == "queued"
    assert claim() is None
    client.force_login(operator)
    assert "Attempt 1 of 3 failed: dial tcp" in client.get(run.get_absolute_url()).text
    assert attempt(CLEAN).passes
    assert "Attempt 1 of 3 failed: dial tcp" in client.get(run.get_absolute_url()).text


def test_transient_failures_are_repeated_only_so_often(attempt):
    assert [attempt(NETWORK).status for _ in range(3)] == ["queued", "queued", "errored"]
    assert not Job.objects.filter(kind="plan").exists()


def test_a_real_error_is_not_repeated(attempt):
    assert attempt(RunResult.failure("Unsupported argument")).status == "errored"
    assert not Job.objects.filter(kind="plan").exists()


def test_a_stopped_worker_costs_no_attempt(attempt):
    assert {attempt(Cancelled()).status for _ in range(5)} == {"queued"}
    assert attempt(CLEAN).passes


def test_a_lost_connection_is_repeated(attempt):
    assert "lost its connection to the database" in attempt(OperationalError()).summary
    assert attempt(CLEAN).passes


def test_a_full_disk_is_named(attempt):
    assert "No space left" in attempt(OSError(errno.ENOSPC, "No space left on device")).summary


def test_a_fault_of_its_own_is_an_error_that_quotes_nothing(attempt, caplog):
    run = attempt(KeyError("hunter" + "2"))
    assert (run.verdict, "KeyError" in run.summary) == ("error", True)
    assert "hunter2" not in run.summary + caplog.text


@pytest.mark.parametrize("checks_first", [True, False])
def test_a_late_green_result_never_replaces_a_red_one(attempt, claim, monkeypatch, checks_first):
    def frozen():
        Job.objects.update(lease_expires_at=Now() - timedelta(minutes=1))
        sweeper.sweep()
        claim(worker="two")
        return CLEAN

    if not checks_first:  # as when it freezes between that check and the write
        monkeypatch.setattr(leases, "confirm", lambda job: None)
    run = attempt(frozen)
    assert run.is_live
    with leases.finishing(Job.objects.get(worker="two")):
        runs.finish(run.pk, destructive())
    assert [event.data["verdict"] for event in Event.objects.filter(kind="run.ended")] == ["destructive"]


def test_a_result_after_cancel_is_dropped(attempt, planned, operator):
    run = attempt(lambda: runs.cancel(planned, by=operator) or CLEAN)
    assert (run.status, run.passes) == ("cancelled", False)


def test_any_modules_log_line_carries_the_runs_id(attempt, planned, caplog):
    caplog.handler.setFormatter(logs.Formatter())
    attempt(lambda: logging.getLogger("some.library").warning("Slow") or CLEAN)
    logging.getLogger("some.library").warning("Later")
    assert f"some.library run={planned.pk} campaign={planned.rollout.campaign_id} attempt=1 Slow" in caplog.text
    assert "some.library Later" in caplog.text


@pytest.mark.parametrize("database", ["fails", "hangs"])
def test_work_ends_when_the_lease_cannot_be_renewed(database, settings, monkeypatch):
    cancel = threading.Event()

    def renew(job, is_stalled):
        assert database == "fails" or cancel.wait(60)
        raise OperationalError

    def work():
        with heartbeat.beating(Job(kind="plan", subject_id=1), cancel) as host:
            assert host.cancel.wait(60)
            raise Cancelled

    settings.LEASE_SECONDS = 0.2
    monkeypatch.setattr(heartbeat, "_BEAT_SECONDS", 0.01)
    monkeypatch.setattr(leases, "renew", renew)
    with pytest.raises(TransientError, match="could not reach the database"):
        work()
