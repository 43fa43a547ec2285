"""What the pages say, without a browser."""

import html
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import strip_tags

from campaigns.models import Campaign, Job, LogChunk, Run, Stage
from campaigns.web import listings
from campaigns.workflow import campaigns, runs
from runners.diagnosis.advice import FileDiff
from runners.result import RunResult
from runners.spec import Upgrade, UpgradeKind
from tests.campaigns.web.test_routes import ALLOWED
from tests.support.staged import CLEAN, RANDOM, destructive, person

DEV = [f"dev-{number:02}" for number in range(12)]


def words(response):
    return " ".join(html.unescape(strip_tags(response.text)).split())


@pytest.fixture
def read(client, operator):
    def read(it, query="", by=operator):
        client.force_login(by)
        return words(client.get(f"/campaigns/{it.pk}/{query}"))

    return read


def test_the_same_state_finding_or_error_is_one_line_and_the_worst_comes_first(staged, read):
    it = staged(DEV)
    errors = {name: RunResult.failure(f"No access to {name}.") for name in DEV[8:]}
    it.plan(dict.fromkeys(DEV[2:8], destructive()) | errors)
    page = read(it)
    assert re.search("4 environments ! Error 6 environments ✕ Destructive .* 2 environments ✓ No changes", page)
    assert "Finding delete random_pet.name in 6 environments" in page
    assert "Error No access to dev-08. in 4 environments" in page
    assert "No access to dev-09" not in page
    assert "12 plans ended" in page
    assert "operator started the campaign" in page

    assert "10 of 12 environments" in read(it, "?state=attention")
    assert "6 of 12 environments" in read(it, "?text=RANDOM_PET&stage=dev")
    assert "No environment matches" in read(it, "?text=random_pet&state=error")
    it.waive("dev", "random_pet.name")
    assert "6 environments ✓ Waived" in read(it)


def test_every_failed_plan_is_planned_again_by_one_button(staged, read, client):
    it = staged(DEV)
    it.plan({"dev-01": destructive(), "dev-05": RunResult.failure("No access.")})
    assert "Plan the 2 failed again" in read(it)
    client.post(f"/campaigns/{it.pk}/plan-again/")
    assert it.live() == ["dev-01", "dev-05"]


def test_time_left_comes_from_the_plans_that_ended_and_how_many_run_at_once(staged, read):
    it = staged(DEV)
    assert "0 of 12 planned · time left not known yet" in read(it)
    Run.objects.filter(name="dev-00").update(started_at=timezone.now() - timedelta(minutes=4))
    runs.finish(it.rollout("dev-00").run_id, CLEAN)
    Run.objects.filter(name__in=DEV[1:3]).update(status="running", started_at=timezone.now())
    assert "1 of 12 planned · about 22 min left" in read(it)


def test_the_page_names_who_can_approve_or_says_that_nobody_can(staged, read, approver, admin, client):
    it = staged(["prod"]).walk_to("prod")
    person("elsewhere", "approver", approves=["dev"])
    assert "Next approver can approve." in read(it)
    assert "You: read the plans" in read(it, by=approver)
    assert "Needs you" in client.get("/").text
    approver.approves.clear()
    assert "Nobody can approve prod. operator shaped the change. An admin can give someone" in read(it)
    assert "Give someone the approver role for prod under People" in read(it, by=admin)
    assert "Needs you" in client.get("/").text


def test_a_page_polls_fast_while_work_runs_and_slowly_at_a_gate(staged, client, operator):
    def interval():
        Job.objects.exclude(kind=Job.Kind.PLAN).delete()
        return re.findall(r"every (\w+)", client.get(f"/campaigns/{it.pk}/").text.partition("<h1>")[0])

    it = staged(["dev"])
    client.force_login(operator)
    assert interval() == ["1s"]
    it.plan()
    assert interval() == ["5s"]
    Campaign.objects.update(status="complete")
    assert interval() == []


def test_a_refused_form_keeps_its_input_and_fills_no_other(staged, client, approver):
    it = staged(["dev"])
    it.plan({"dev": destructive()})
    client.force_login(approver)
    typed = {"digest": "stale", "comment": "As agreed", "days": 30, "findings": "of-random_pet.name"}
    page = client.post(f"/campaigns/{it.pk}/stages/dev/waive/", typed).text
    assert page.count("As agreed") == 1
    assert all(kept in page for kept in ('value="As agreed"', 'value="30"', 'value="of-random_pet.name" checked'))
    page = client.post(f"/campaigns/{it.pk}/stages/dev/exclude/", typed | {"rollout": it.rollout("dev").pk}).text
    assert all(kept in page for kept in ('id="exclude" open', " selected>dev<", 'value="As agreed"'))


def test_thousands_of_findings_and_log_lines_are_shown_a_part_at_a_time(staged, client, operator):
    it = staged(["dev"])
    it.plan({"dev": destructive(*(f"random_pet.name[{number}]" for number in range(2000)))})
    run = it.rollout("dev").run
    LogChunk.objects.create(run=run, text="A line\n" * 2500 + "x" * 50_000)
    client.force_login(operator)
    page = client.get(run.get_absolute_url()).text
    assert (page.count("<code>random_pet"), page.count('<span id="L'), "x" * 2001 in page) == (50, 1000, False)
    page = client.get(run.get_absolute_url(), {"caused": 40, "line": 1200}).text
    assert all(text in page for text in ("random_pet.name[1999]", 'id="L1200"', "Lines 1001 to 2000"))
    assert "1 to 100 of 2000" in client.get(f"/campaigns/{it.pk}/").text


def test_the_same_edit_is_shown_once_and_no_line_of_a_long_diff_is_left_out():
    short, long = "@@ -7,2 +7,2 @@\n a\n-b\n+c\n", "@@ -0,0 +1,5000 @@\n" + "+<i>\n" * 5000
    shared, plain = listings.edits([FileDiff("a", short), FileDiff("b", short), FileDiff("c", long)], "", {}).page
    assert (shared.paths, re.findall(r">(\d+)</a>", shared.lines)) == (["a", "b"], ["7", "8", "8"])
    assert (plain.lines.count("+&lt;i&gt;"), plain.lines.count("<span") < 3000) == (5000, True)


def edits_of(**hunks):
    diffs = [FileDiff(path, f"--- a/{path}\n+++ b/{path}\n@@ -1,2 +1,2 @@\n{hunk}\n") for path, hunk in hunks.items()]
    return listings.edits(diffs, "", {}).page


def test_a_pin_among_other_lines_is_folded_under_its_first_diff():
    to_2, to_3 = (f'-  version = "1"\n+  version = "{major}"' for major in (2, 3))
    shared, other = edits_of(a=f" x\n{to_2}", b=f" y\n{to_2}", c=f" y\n{to_3}", d=f" y\n{to_2}")
    assert (shared.paths, shared.files, shared.is_open) == (["a"], 3, True)
    assert [(edit.paths, " y" in edit.lines, edit.is_open) for edit in shared.alike] == [(["b", "d"], True, False)]
    assert (other.paths, list(other.alike), other.is_open) == (["c"], [], True)


def test_no_other_edit_is_folded():
    lines = '-  version = "1"\n+  version = "2"\n-  prevent_destroy = true'
    shown = edits_of(a=f" a pet\n{lines}", b=f" the database\n{lines}")
    assert [(edit.paths, edit.is_open) for edit in shown] == [(["a"], True), (["b"], True)]


@pytest.mark.parametrize("odd", ["0", "9" * 19, "9" * 5000, "%00", "²"], ids=lambda odd: odd[:20])
def test_an_odd_address_is_not_found(staged, client, admin, odd):
    it = staged(["dev"])
    client.force_login(admin)
    for method, route in ALLOWED:
        for place in range(0 if route.startswith("api/") else route.count("<int:")):
            numbers = iter([*[str(it.pk)] * place, odd, "1"])
            path = re.sub(r"<int:\w+>", lambda _, numbers=numbers: next(numbers), route).replace("<slug:stage>", "dev")
            # A webhook's sender is not told which repositories there are.
            expected = (403, 404) if route.startswith("webhooks/") else (404,)
            assert client.generic(method, f"/{path}").status_code in expected, (method, route)
    names = "page", "line", "caused", "findings", "errors", "text", "state", "stage", "preview", "add", "repository"
    base, query = f"/repositories/{it.repository.pk}/", "&".join(f"{name}={odd}" for name in names)
    run, campaign = it.rollout("dev").run.get_absolute_url(), f"/campaigns/{it.pk}/"
    for path in "/", campaign, f"{campaign}targets/", run, "/inventory/", base, f"{base}campaigns/new/":
        assert client.get(f"{path}?{query}").status_code == 200, path


def test_releases_are_offered_where_their_source_is_pinned(staged, client, operator):
    it = staged(["dev-a", "dev-b", "dev-c"])
    for name, source in ("dev-a", "hashicorp/random"), ("dev-b", "hashicorp/tls"), ("dev-c", "hashicorp/tls"):
        it.environments[name].pins.create(kind="provider", source=source)
    campaigns.retarget(it.campaign, [RANDOM, Upgrade(UpgradeKind.PROVIDER, "hashicorp/tls", "4.2.0")], by=operator)
    it.build()
    it.plan({"dev-a": destructive(), "dev-c": destructive()})
    client.force_login(operator)
    page = words(client.get(f"/campaigns/{it.pk}/"))
    assert "around 3.9.0 in dev-a" in page
    assert "around 4.2.0 in dev-c" in page


def test_failures_say_what_happened(staged, client, operator, monkeypatch):
    campaign = f"/campaigns/{staged(['dev']).pk}/"
    expired = client.post(f"{campaign}plan-all/", headers={"Referer": f"http://testserver{campaign}"}, follow=True)
    assert expired.redirect_chain == [(f"/accounts/login/?next={campaign}", 302)]
    assert "Your session has expired" in expired.text
    client.force_login(operator)
    assert "That needs the admin role" in client.get("/settings/people/").text
    assert "There is no such page" in client.get("/runs/99/").text
    assert "nothing was changed" in client.get(f"{campaign}plan-all/").text
    client.raise_request_exception = False
    monkeypatch.setattr("campaigns.queries.board.page_digest", lambda *_: 1 / 0)
    assert "the log of the server says why" in client.get(campaign).text


def test_an_inner_page_marks_its_section(staged, client, admin):
    it = staged(["dev"])
    client.force_login(admin)
    sections = {
        it.rollout("dev").run.get_absolute_url(): ["Campaigns"],
        f"/repositories/{it.repository.pk}/campaigns/new/": ["Campaigns"],
        it.environments["dev"].get_absolute_url(): ["Repositories"],
        "/settings/people/new/": ["Settings", "People"],
        f"/settings/stages/{Stage.objects.first().pk}/": ["Settings", "Stages"],
    }
    assert {path: re.findall(r'aria-current="\w+">(\w+)', client.get(path).text) for path in sections} == sections


QUERIES = {
    "overview": 33,
    "campaign": 33,
    "filtered": 33,
    "run": 11,
    "revision": 10,
    "repository": 13,
    "new": 10,
    "audit": 32,
}


def test_the_number_of_queries_does_not_grow(staged, client, admin):
    def queries(size):
        it = staged([f"{stage}-{number}" for stage in ("dev", "preview") for number in range(size)]).walk_to("dev")
        it.promote("dev")
        it.plan({f"preview-{number}": destructive(f"random_pet.{number}") for number in range(size)})
        it.waive("preview", "random_pet.0")
        campaign, base = f"/campaigns/{it.pk}/", f"/repositories/{it.repository.pk}/"
        run = it.rollout("preview-1").run.get_absolute_url()
        paths = "/", campaign, f"{campaign}?text=", run, f"{campaign}revisions/1/", base, f"{base}campaigns/new/"
        for name, path in zip(QUERIES, (*paths, "/audit/"), strict=True):
            with CaptureQueriesContext(connection) as captured:
                assert client.get(path).status_code == 200
            yield name, len(captured)

    client.force_login(admin)
    assert dict(queries(2)) == dict(queries(15)) == QUERIES
