"""Times the overview for 200 repositories and 10,000 environments with a quarter's history, on PostgreSQL."""

import random
from datetime import timedelta

from django.utils import timezone

from tests.bench._postgres import analyse, django_on_postgres
from tests.bench.pages import LIVE, PAGE, Browser, hold_to_limits

REPOSITORIES, ENVIRONMENTS_EACH, WEEKS = 200, 50, 13
MODULES = [f"github.com/acme/module-{number}" for number in range(30)]
PROVIDERS = {"hashicorp/aws": 600, "hashicorp/random": 50}  # how many releases each has
chance = random.Random(1)


def releases(count, prefix=""):
    return [f"{prefix}{1 + number // 100}.{number % 100 // 4}.{number % 4}" for number in range(count)]


def fill_repository(number, stages):
    """Each environment pins two providers and three modules. Versions differ between repositories and stages."""
    from campaigns.models import Environment, Pin, Repository, bulk

    repository = Repository.objects.create(name=f"team-{number}", url="/srv/git/it", scanned_at=timezone.now())
    lists = {("provider", name): releases(count) for name, count in PROVIDERS.items()}
    lists |= {("module", name): releases(40, "v") for name in [MODULES[0], *chance.sample(MODULES[1:], 2)]}
    for (kind, source), listed in (lists | {("engine", "terraform"): releases(64)}).items():
        repository.available.create(kind=kind, source=source, releases={"": listed}, listed_at=timezone.now())
    places = [stages[each % len(stages)] for each in range(ENVIRONMENTS_EACH)]
    rows = [{"name": f"env-{each}", "path": f"envs/{each}", "stage_id": stage.pk} for each, stage in enumerate(places)]
    ids = bulk.insert(Environment, rows, repository_id=repository.pk, engine="terraform@1.15.3", engine_origin="file")
    pins = []
    for (kind, source), listed in lists.items():
        versions = {stage: listed[-min(len(listed), 1 + int(chance.expovariate(1 / stage.pk)))] for stage in stages}
        hashes = [f"zh:{each:064}" for each in range(12)] if kind == "provider" else []
        for pk, stage in zip(ids, places, strict=True):
            pin = {"kind": kind, "source": source, "constraint": versions[stage], "hashes": hashes}
            pins.append(pin | {"environment_id": pk, "locked": versions[stage] if hashes else ""})
    bulk.insert(Pin, pins)
    return repository, dict(zip(ids, places, strict=True))


def fill_campaign(repository, places, release, stages, by):
    """One in ten is stopped in dev. The others are confirmed in every environment."""
    from campaigns.models import Campaign, Document, Passage, Promotion, Rollout, Run, bulk

    upgrades = [{"kind": "module", "source": release.source, "target": release.version}]
    title = f"module-0 {release.version}"
    campaign = Campaign.objects.create(repository=repository, upgrades=upgrades, title=title, created_by=by)
    revision = campaign.revisions.create(number=1, upgrades=upgrades, releases=Document.of({}).store())
    is_red, moment = chance.random() < 0.1, release.seen_at
    for stage in stages[:1] if is_red else stages:
        moment += timedelta(days=chance.uniform(0.1, 1.5))
        frozen = campaign.stages.create(stage=stage, name=stage.name, position=stage.position)
        rows = [{"environment_id": pk} for pk, its in places.items() if its is stage]
        state = "waiting" if is_red else "confirmed"
        ids = bulk.insert(Rollout, rows, campaign_id=campaign.pk, stage_id=frozen.pk, affected=True, state=state)
        rows = [{"rollout_id": pk} for pk in ids]
        run = {"revision_id": revision.pk, "settings": {}, "status": "finished", "ended_at": moment, "name": "env-0"}
        run |= {"stage_name": stage.name, "verdict": "destructive" if is_red else "no_changes", "passes": not is_red}
        runs = bulk.insert(Run, rows, summary="Replaces 1 resource." if is_red else "No changes", **run)
        if not is_red:
            promotion = Promotion.objects.create(stage=frozen, revision=revision)
            bulk.insert(Promotion.runs.through, [{"run_id": pk} for pk in runs], promotion_id=promotion.pk)
            bulk.insert(Passage, rows, promotion_id=promotion.pk, merged_at=moment, confirmed_at=moment)
    status = "abandoned" if is_red else "complete"
    Campaign.objects.filter(pk=campaign.pk).update(revision=revision, status=status, ended_at=moment)


def fill(by, repositories=REPOSITORIES):
    """Every repository takes one release a week."""
    from campaigns.models import Release, Stage

    stages = list(Stage.objects.all())
    made = [fill_repository(number, stages) for number in range(repositories)]
    for week, version in enumerate(releases(WEEKS, "v")):
        seen_at = timezone.now() - timedelta(weeks=WEEKS - week)
        release = Release.objects.create(
            kind="module", source=MODULES[0], version=version, seen_at=seen_at, appeared=True
        )
        for repository, places in made:
            fill_campaign(repository, places, release, stages, by)


def main():
    with django_on_postgres():
        from django.db import transaction

        from campaigns.models import Scope
        from campaigns.workflow import people
        from tests.support.staged import person

        lead = person("lead", "operator")
        with transaction.atomic():
            fill(lead)
        analyse()
        browser = Browser(SERVER_NAME="localhost")
        browser.force_login(lead)
        token = {"Authorization": f"Bearer {people.issue_token('bench', [Scope.READ], timedelta(days=1), by=lead)}"}
        answer = browser.get("/api/v1/overview", headers=token).json()
        assert sum(stage["uses"] for stage in answer["versions"]["stages"]) == REPOSITORIES * ENVIRONMENTS_EACH * 6
        assert answer["lead_times"][-1]["campaigns"] > REPOSITORIES
        assert answer["stops"]["campaigns"]
        figures = [
            browser.time("The home page, which fetches it", None, "/"),
            browser.time("The overview", PAGE, "/overview/", headers=LIVE),
            browser.time("In the API", PAGE, "/api/v1/overview", headers=token),
            browser.time("Of 90 days", None, "/overview/?days=90"),
        ]
    size = f"{REPOSITORIES} repositories, {REPOSITORIES * ENVIRONMENTS_EACH:,} environments"
    print(f"overview: {size}, {REPOSITORIES * WEEKS:,} past campaigns; median CPU time, with PostgreSQL's")
    hold_to_limits(figures)


if __name__ == "__main__":
    main()
