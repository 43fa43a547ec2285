"""Times every page and fragment with 1,000 environments in a campaign and 100,000 past runs, on SQLite."""

import os
import statistics
import sys
import time

import django

MAX_MILLISECONDS, RUNS = 300, 7
ENVIRONMENTS, PAST_RUNS, FINDINGS, LOG_LINES = 1000, 100_000, 5000, 100_000


def fill():
    """The worst case for a gate: all but three environments are in the open stage, and most of them are red."""
    import msgspec

    from campaigns.models import Job, LogChunk, Run
    from campaigns.workflow import runs
    from runners.result import RunResult
    from tests.support import showroom
    from tests.support.staged import destructive

    pages = showroom.build()
    names = [f"dev-{number:03}" for number in range(ENVIRONMENTS - 3)] + ["preview", "staging", "prod"]
    it = showroom.Shown("A thousand environments", names)
    for source in "aws", "random", "tls":
        it.pin("provider", f"hashicorp/{source}", ["3.6.3"] * 4, ["3.6.3", "3.9.0"])
    rollouts, revision = list(it.campaign.rollouts.values_list("pk", flat=True)), it.campaign.revision
    past = {"revision": revision, "settings": {}, "status": "finished", "verdict": "destructive"}
    past["content"] = msgspec.json.encode(showroom.replacing()).decode()
    Run.objects.bulk_create((Run(rollout_id=rollouts[n % ENVIRONMENTS], **past) for n in range(PAST_RUNS)), 2000)
    first, *rest = Run.objects.filter(rollout__campaign=it.pk, status="queued").order_by("pk")[:900]
    LogChunk.objects.bulk_create(LogChunk(run=first, text=showroom.LOG * 25) for _ in range(LOG_LINES // 100))
    runs.finish(first.pk, destructive(*(f"random_pet.name[{number}]" for number in range(FINDINGS))))
    for number, run in enumerate(rest):
        runs.finish(run.pk, showroom.replacing() if number % 9 else RunResult.failure(f"{run.name} has no access."))
    Job.objects.filter(kind=Job.Kind.PLAN, subject_id__in=[run.pk for run in (first, *rest)]).delete()
    base, environment = f"/repositories/{it.repository.pk}/", it.environments["prod"].pk
    return pages | {
        "campaign": it.url,
        "campaign-filtered": f"{it.url}?text=password",
        "run": first.get_absolute_url(),
        "revision": f"{it.url}revisions/1/",
        "retarget": f"{it.url}targets/",
        "new-campaign": f"{base}campaigns/new/",
        "repository": base,
        "variables": f"{base}variables/",
        "environment": f"/environments/{environment}/",
        "inventory": "/inventory/",
        "source": f"{base}source/?kind=provider&source=hashicorp/aws",
        "audit": "/audit/",
        **{address: address for address in showroom.PLAIN_PAGES},
    }


def measure(client, address, headers):
    """The median CPU time, which includes SQLite's, and the number of queries."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    connection.queries_log.clear()
    with CaptureQueriesContext(connection) as queries:
        response = client.get(address, headers=headers)
    assert response.status_code in (200, 204), (address, response.status_code)
    count, times = len(queries), []
    for _ in range(RUNS):
        start = time.process_time()
        client.get(address, headers=headers)
        times.append((time.process_time() - start) * 1000)
    return statistics.median(times), count, response


def requests(client, pages):
    """Each page, and for a live one its fragment and the answer to a poll when nothing has changed."""
    import html
    import re

    live = {"HX-Request": "true"}
    for name, address in pages.items():
        took, count, response = measure(client, address, {})
        yield name, took, count
        if 'id="live"' in response.text:
            yield f"{name}, fragment", *measure(client, address, live)[:2]
        if poll := re.search(r'hx-get="([^"]*version=[^"]*)"', response.text):
            yield f"{name}, unchanged", *measure(client, html.unescape(poll[1]), live)[:2]


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # a data folder of its own
    django.setup()
    from django.core.management import call_command
    from django.db import transaction
    from django.test import Client

    from tests.support.staged import person

    call_command("migrate", verbosity=0)
    with transaction.atomic():
        pages = fill()
    client = Client(SERVER_NAME="localhost")
    client.force_login(person("everyone", "admin", "operator", "approver", "auditor"))  # sees every form
    print(f"pages: {ENVIRONMENTS:,} environments and {PAST_RUNS:,} past runs, median CPU time of {RUNS}")
    slow = []
    for name, took, count in requests(client, pages):
        print(f"  {name}: {took:.0f} ms, {count} queries", flush=True)
        slow += [name] if took > MAX_MILLISECONDS else []
    if slow:
        sys.exit(f"Over {MAX_MILLISECONDS} ms: {'; '.join(slow)}.")


if __name__ == "__main__":
    main()
