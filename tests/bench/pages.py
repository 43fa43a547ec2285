"""Times every page that grows with the environments, at two sizes, on PostgreSQL. The server's CPU time counts.

A process keeps what it has loaded of a campaign. "Loaded whole" is its first sight of one, or its first after a
change to the rollouts.
"""

import html
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from threading import Event

import msgspec
from django.core.cache import cache
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from tests.bench._postgres import analyse, cpu_seconds, django_on_postgres

SIZES = 1000, 10_000
HOME_CAMPAIGNS, HOME_SIZES = 50, (100, 1000)
PAST_RUNS_EACH, FINDINGS, LOG_LINES = 10, 5000, 100_000
RUNS = 5
LIVE = {"HX-Request": "true"}


@dataclass(frozen=True)
class Limit:
    milliseconds: int
    kilobytes: int = 300


HOME, PAGE, SELDOM = Limit(200), Limit(300), Limit(1000)


@dataclass(frozen=True)
class Figure:
    name: str
    limit: Limit | None
    milliseconds: float
    kilobytes: float
    locks: bool

    @property
    def misses(self) -> bool:
        limit = self.limit
        return self.locks or bool(
            limit and (self.milliseconds > limit.milliseconds or self.kilobytes > limit.kilobytes)
        )


def measure(name, limit, work, before=lambda: None) -> Figure:
    """`work` returns what it sent. `before` runs ahead of each try, off the clock."""
    before()
    connection.queries_log.clear()
    with CaptureQueriesContext(connection) as queries:
        sent = work()
    locks = any("pg_advisory" in query["sql"] for query in queries)
    times = []
    for _ in range(RUNS):
        before()
        start = cpu_seconds()
        work()
        times.append((cpu_seconds() - start) * 1000)
    return Figure(name, limit, statistics.median(times), len(sent) / 1000, locks)


class Browser(Client):
    def time(self, name, limit, address, *, headers=None, status=200, before=lambda: None) -> Figure:
        def get():
            response = self.get(address, headers=headers)
            assert response.status_code == status, (address, response.status_code)
            return response.content

        return measure(name, limit, get, before)

    def time_live(self, name, limit, address):
        yield self.time(name, limit, address)
        yield self.time(f"{name}, its live fragment", limit, address, headers=LIVE)
        if poll := re.search(r'hx-get="([^"]*version=[^"]*)"', self.get(address).text):
            yield self.time(f"{name}, an idle poll", limit, html.unescape(poll[1]), headers=LIVE, status=204)


def large_campaign(size, crowded="dev"):
    from campaigns.models import User
    from tests.support import large

    people = (User.objects.get(username=name) for name in ("operator", "approver"))
    return large.Large(*people, large.names(size, crowded))


def results(names):
    """Nine in ten are red."""
    from tests.support.showroom import replacing

    return {name: replacing() for number, name in enumerate(names) if number % 10}


def end_a_run(it):
    from campaigns.models import Run
    from campaigns.workflow import runs
    from tests.support.staged import CLEAN

    runs.finish(Run.objects.filter(rollout__campaign=it.pk, status="queued").latest("pk").pk, CLEAN)


def one_campaign(browser, size):
    """The worst case for a gate, with all but three environments in one stage, in each state on its way."""
    from campaigns.models import Delivery, Run
    from campaigns.queries import evaluations
    from campaigns.workflow import deliveries, runs
    from runners.result import RunResult

    it = large_campaign(size)
    campaign = f"/campaigns/{it.pk}/"
    past = {"revision": it.campaign.revision, "settings": {}, "status": "finished", "verdict": "destructive"}
    rollouts = list(it.campaign.rollouts.values_list("pk", flat=True))
    Run.objects.bulk_create((Run(rollout_id=pk, **past) for pk in rollouts * PAST_RUNS_EACH), 2000)
    it.plan(results(it.files) | dict.fromkeys(list(it.files)[::20], RunResult.failure("No access.")))
    errored = set(it.campaign.rollouts.filter(run__status="errored").values_list("pk", flat=True))
    passed = set(it.campaign.rollouts.filter(run__passes=True).values_list("pk", flat=True))
    runs.plan_again(it.campaign, passed, by=it.operator)
    analyse()
    yield from browser.time_live("Campaign, planning", PAGE, campaign)
    yield browser.time("Campaign, after a run ended", PAGE, campaign, before=lambda: end_a_run(it))
    yield browser.time("Campaign, loaded whole", PAGE, campaign, before=evaluations.forget)
    for name, query in {"text": "text=password", "attention": "state=attention&page=9"}.items():
        yield browser.time(f"Campaign, filtered by {name}", PAGE, f"{campaign}?{query}")
    yield from other_pages(browser, it)

    runs.plan_again(it.campaign, errored, by=it.operator)
    it.plan()
    it.waive("dev", "random_password.database")
    it.approve("dev")
    analyse()
    yield browser.time("Campaign, waived and approved", PAGE, campaign)

    it.promote("dev")
    for delivery in Delivery.objects.filter(promotion__stage__campaign=it.pk):
        deliveries.succeed(delivery.pk, "c" * 40)
    analyse()
    yield browser.time("Campaign, delivered", PAGE, campaign)
    yield browser.time("Audit", SELDOM, f"/audit/?campaign={it.pk}")
    yield from long_run(browser, it)


def other_pages(browser, it):
    from campaigns.models import Preview

    base = it.repository.get_absolute_url()
    yield browser.time("Repository", PAGE, base)
    yield browser.time("Repository, its live fragment", PAGE, base, headers=LIVE)
    yield browser.time("Repository, filtered", PAGE, f"{base}?text=dev&stage=dev&page=9")
    yield browser.time("Variables", PAGE, f"{base}variables/")
    yield browser.time("Inventory", PAGE, f"/inventory/?repository={it.repository.pk}")
    yield browser.time("One source", PAGE, f"{base}source/?kind=provider&source=hashicorp/random")
    yield browser.time("New campaign", PAGE, f"{base}campaigns/new/")
    preview = Preview.objects.create(
        repository=it.repository,
        upgrades=it.campaign.upgrades,
        environments=[each.pk for each in it.environments.values()],
        content=msgspec.json.encode({"main": it.patch()}).decode(),
    )
    yield browser.time("New campaign, with its preview", SELDOM, f"{base}campaigns/new/?preview={preview.pk}")
    yield browser.time("Revision", SELDOM, f"/campaigns/{it.pk}/revisions/1/")


def long_run(browser, it):
    from campaigns.models import LogChunk
    from tests.support.showroom import LOG
    from tests.support.staged import destructive

    run = it.rollout("preview").run
    LogChunk.objects.bulk_create(LogChunk(run=run, text=LOG * 25) for _ in range(LOG_LINES // 100))
    it.plan({"preview": destructive(*(f"random_pet.name[{number}]" for number in range(FINDINGS)))})
    yield browser.time("A run of 5,000 findings and 100,000 log lines", PAGE, run.get_absolute_url())


def home(browser, size):
    """A third of the campaigns are planning, a third are red, and a third are waived and approved."""
    from campaigns.models import Campaign
    from campaigns.queries import summaries

    Campaign.objects.update(status=Campaign.Status.COMPLETE)
    campaigns = [large_campaign(size) for _ in range(HOME_CAMPAIGNS)]
    for number, it in enumerate(campaigns):
        if number % 3:
            it.plan(results(it.files))
        if number % 3 == 2:
            it.waive("dev", "random_password.database")
            it.approve("dev")
    analyse()

    def end_runs(count):
        for it in campaigns[::3][:count]:
            end_a_run(it)

    def fill():
        while "Being worked out" in browser.get("/").text:
            pass
        return b""

    def lose_all():
        summaries.forget()
        cache.clear()

    yield browser.time("Home, with no summary yet", HOME, "/", before=lose_all)
    yield measure("Home, all the requests until every summary is there", None, fill, lose_all)
    yield browser.time("Home, in a new process", HOME, "/", before=summaries.forget)
    end_runs(17)
    fill()
    yield from browser.time_live("Home", HOME, "/")
    yield browser.time("Home, after a run ended in each of 3 campaigns", HOME, "/", before=lambda: end_runs(3))
    yield browser.time("Home, after a run ended in each of 17", HOME, "/", before=lambda: end_runs(17))
    end_runs(17)
    assert "Being worked out" not in browser.get("/").text, "That figure is of a page with campaigns left out."
    yield idle_look(campaigns[2])


def idle_look(it) -> Figure:
    """A worker's periodic look at a real repository whose branch has not moved. git's own time is left out."""
    from campaigns import jobs
    from campaigns.models import BranchPatch, Job, Repository
    from campaigns.worker import attempts
    from tests.support.jobs import claim

    def look():
        jobs.enqueue(Job.Kind.FOLLOW, [it.repository.pk])
        attempts.attempt(claim({Job.Kind.FOLLOW}), Event())
        return b""

    with tempfile.TemporaryDirectory() as folder:
        git = ["git", "-C", folder, "-c", "user.name=Bench", "-c", "user.email=bench@example.test"]
        subprocess.run([*git, "init", "-q", "-b", "main"], check=True)
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "First"], check=True)
        head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
        BranchPatch.objects.filter(revision=it.campaign.revision).update(base_commit=head)
        scanned = {"scanned_heads": {"main": head}, "scanned_at": it.campaign.created_at}
        Repository.objects.filter(pk=it.repository.pk).update(url=folder, **scanned)
        assert measure("The first look, which has events to follow", None, look).locks
        figure = measure("A worker's idle look at a repository", HOME, look)
    it.repository.refresh_from_db()
    assert not it.repository.scan_error, it.repository.scan_error
    return figure


def hold_to_limits(figures):
    for figure in figures:
        limit = f"limit {figure.limit.milliseconds} ms" if figure.limit else "no limit"
        print(f"  {figure.name}: {figure.milliseconds:.0f} ms, {figure.kilobytes:.0f} KB; {limit}")
    if missed := [figure.name for figure in figures if figure.misses]:
        sys.exit(f"Over the limit: {'; '.join(missed)}.")


def report(title, smaller, larger) -> list[str]:
    """Prints the figures, and returns the names of those that miss their limit."""
    print(f"pages: {title}; median CPU time of {RUNS}, with PostgreSQL's")
    for small, big in zip(smaller, larger, strict=True):
        limit = f"limit {big.limit.milliseconds} ms and {big.limit.kilobytes} KB" if big.limit else "no limit"
        times = f"{small.milliseconds:.0f} and {big.milliseconds:.0f} ms ({big.milliseconds / small.milliseconds:.1f}x)"
        lock = "takes the lock" if small.locks or big.locks else "no lock"
        print(f"  {big.name}: {times}, {big.kilobytes:.0f} KB, {lock}; {limit}", flush=True)
    return list(dict.fromkeys(figure.name for figure in (*smaller, *larger) if figure.misses))


def main():
    with django_on_postgres():
        from tests.support.staged import person

        person("operator", "operator")
        person("approver", "approver")
        browser = Browser(SERVER_NAME="localhost")
        browser.force_login(person("everyone", "admin", "operator", "approver", "auditor"))  # sees every form
        title = "a campaign of {:,} and of {:,} environments".format(*SIZES)
        missed = report(title, *(list(one_campaign(browser, size)) for size in SIZES))
        title = "{} open campaigns of {:,} and of {:,} environments".format(HOME_CAMPAIGNS, *HOME_SIZES)
        missed += report(title, *(list(home(browser, size)) for size in HOME_SIZES))
    if missed:
        sys.exit(f"Over the limit: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
