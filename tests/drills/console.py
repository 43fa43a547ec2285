"""The drills' hands on an installation's database: one process that answers a JSON call on each line."""

import json
import sys
from collections import Counter
from datetime import timedelta

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from campaigns.cli import startup

startup.open_database()

from campaigns.audit import chain  # noqa: E402
from campaigns.digests import digest  # noqa: E402
from campaigns.encryption import decrypt  # noqa: E402
from campaigns.models import Campaign, Event, Job, Repository, Run, Stage, User, Worker  # noqa: E402
from campaigns.workflow import campaigns, repositories  # noqa: E402
from campaigns.workflow import runs as workflow  # noqa: E402
from runners.source.upgrades import upgrades_from_options  # noqa: E402


def _admin():
    return User.objects.get_or_create(username="admin", defaults={"roles": ["admin", "operator"]})[0]


def _platform():
    return Repository.objects.get(name="platform")


def _sick():
    return Repository.objects.filter(name__startswith="sick")


def add_repository(url, name="platform"):
    repositories.save(Repository(name=name, url=url), {"token": "a-stored-secret"}, by=_admin())


def rescan(prefix="platform"):
    for repository in Repository.objects.filter(name__startswith=prefix):
        repositories.rescan(repository, by=_admin())


def sick_errors():
    return list(_sick().values_list("scan_error", flat=True))


def sick_jobs_running():
    return Job.objects.filter(repository__in=_sick(), lease__isnull=False).count()


def remove_sick():
    for repository in _sick():
        repositories.remove(repository, by=_admin())


def stored_secret():
    return decrypt(_platform().encrypted_token)


def scanned_at(name="platform"):
    return (at := Repository.objects.get(name=name).scanned_at) and at.isoformat()


def scanned_commits():
    return list(_platform().scanned_heads.values())


def hours_since_the_look():
    return (timezone.now() - (_platform().look_asked_at or timezone.now())) / timedelta(hours=1)


def start_campaign(module, providers=(), name="platform"):
    """Its first stage holds one environment. The others wait in the last, to be planned by name."""
    repository = Repository.objects.get(name=name)
    repository.environments.update(stage=Stage.objects.last())
    repository.environments.filter(path="green").update(stage=Stage.objects.first())
    chosen = list(repository.environments.values_list("pk", flat=True))
    campaigns.create(repository, upgrades_from_options(providers, [module] if module else []), chosen, by=_admin())


def plan(names):
    campaign = Campaign.objects.get()
    rollouts = campaign.rollouts.filter(environment__path__in=names)
    workflow.plan_again(campaign, list(rollouts.values_list("pk", flat=True)), by=_admin())


def cancel(run):
    workflow.cancel(Run.objects.get(pk=run), by=_admin())


def runs(after=0):
    return list(Run.objects.filter(pk__gt=after).order_by("pk").values("id", "name", "status", "verdict", "passes"))


def said(run):
    """All that the run's page says of how it went."""
    found = Run.objects.get(pk=run)
    return "".join(found.log.values_list("text", flat=True)) + found.summary


def live():
    return Run.objects.filter(status__in=Run.LIVE).count()


def is_idle():
    return not live() and not Job.objects.exclude(kind=Job.Kind.FOLLOW).exists()


def holders():
    return list(Job.objects.filter(kind=Job.Kind.PLAN, lease__isnull=False).values_list("worker", flat=True))


def change_lock():
    return chain._LOCK


def worker_names():
    return list(Worker.objects.alive().values_list("name", flat=True))


def draining():
    return Worker.objects.filter(draining=True).exists()


def faults_in_the_record():
    ends = Event.objects.filter(kind__in=["run.ended", "run.cancelled"])
    counts, results = Counter(end.subject_id for end in ends), {end.subject_id: end.data.get("result") for end in ends}
    faults = [f"the audit chain breaks at event {pk}" for pk in [chain.check().broken_at] if pk is not None]
    for run in Run.objects.all():
        if counts[run.pk] != 1:
            faults.append(f"{run} ended {counts[run.pk]} times")
        elif run.content and results[run.pk] != digest(run.content):
            faults.append(f"{run} holds another result than the one recorded")
    return faults


for line in sys.stdin:
    name, *arguments = json.loads(line)
    try:
        answer = globals()[name](*arguments)
    except (OperationalError, InterfaceError):  # a drill restarted the database
        connection.close()
        answer = globals()[name](*arguments)
    print(json.dumps(answer), flush=True)
