"""Periodic work. Every worker of the default queue runs this schedule, so each chore checks what is due."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from celery import beat
from django.conf import settings
from django.db.models.functions import Now
from django.utils import timezone

from campaigns.models import Preview, SentForm, Worker
from campaigns.models.job import SHORT_QUEUE
from campaigns.workflow import audits, looks, openings, polls, reports, retention, trials, versions

_KEPT_FOR = timedelta(days=1)
_LOOKS = "lockstep.schedule_looks"


def chores() -> dict[str, tuple[Callable[[], None], int]]:
    """By the name of its task, each with its period in seconds."""
    return {
        _LOOKS: (looks.schedule, settings.FOLLOW_SECONDS),
        "lockstep.schedule_versions": (versions.schedule, 60),
        "lockstep.schedule_rules": (openings.schedule, settings.FOLLOW_SECONDS),
        "lockstep.schedule_chain_check": (audits.schedule_check, 60),
        "lockstep.schedule_polls": (polls.schedule, settings.FOLLOW_SECONDS),
        "lockstep.retry_refused_reports": (reports.retry_refused, 600),
        "lockstep.prune_comparisons": (retention.prune, 3600),
        "lockstep.prune_trials": (trials.prune, 3600),
        "lockstep.tidy": (tidy, 600),
    }


def entries() -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {
        name: {"task": name, "schedule": seconds, "options": {"queue": SHORT_QUEUE}}
        for name, (_, seconds) in chores().items()
    }
    # Due at once, since gates may have shut while no worker ran.
    found[_LOOKS]["last_run_at"] = timezone.now() - timedelta(seconds=settings.FOLLOW_SECONDS)
    return found


def tidy() -> None:
    SentForm.objects.filter(created_at__lt=Now() - _KEPT_FOR).delete()
    Preview.objects.filter(created_at__lt=Now() - _KEPT_FOR).delete()
    Worker.objects.filter(seen_at__lt=Now() - _KEPT_FOR).delete()


class Scheduler(beat.Scheduler):
    """Celery's own would wait until a clock that was set back has caught up."""

    def tick(self, *args: Any, **kwargs: Any) -> float:
        now = self.app.now()
        for entry in self.schedule.values():
            if entry.last_run_at and entry.last_run_at > now:
                entry.last_run_at, self._heap = now, None
        return super().tick(*args, **kwargs)
