"""A fleet's page, and starting one from the inventory."""

import html
import re
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from campaigns.models import Campaign, Fleet, Preview, Promotion, Review
from campaigns.queries import fleet_members
from campaigns.web.forms.fleets import as_field
from campaigns.workflow import campaigns, fleets, previews, reviews
from runners.spec import Upgrade
from tests.support.staged import RANDOM, destructive

TWO = ("dev", "prod")
TARGET = {f"provider:{RANDOM.source}": RANDOM.target}


def page(it):
    return f"/fleets/{it.pk}/"


def press(client, it, by, form, action=None, **fields):
    """Sends one of the page's forms with the digests that it shows."""
    client.force_login(by)
    shown = re.search(rf'<form[^>]*action="([^"]*)"[^>]*id="{form}".*?</form>', client.get(page(it)).text, re.DOTALL)
    digest = re.search(r'name="digest" value="([^"]*)"', shown[0])[1]
    return client.post(action or shown[1], {"digest": digest, **fields}, follow=True)


def test_equal_findings_are_one_line_that_one_waiver_covers(staged_fleet, client, read, approver):
    it = first, second, third = staged_fleet(["dev"], ["dev-a", "dev-b"], ["dev"])
    first.plan({"dev": destructive("db.<main>")})
    second.plan({"dev-a": destructive("db.<main>"), "dev-b": destructive("db.<main>", "db.other")})
    third.plan()
    words = read(page(it))
    assert "db.<main> in 3 environments of 2 repositories" in words
    assert "db.other in 1 environment of 1 repository" in words

    client.force_login(approver)
    key = re.search(r'name="findings" value="(\w+)"', client.get(page(it)).text)[1]
    answer = press(client, it, approver, "findings-dev", findings=key, comment="Intended", days=3)

    assert "Not covered" not in answer.text
    assert [member.gate("dev").is_open for member in it] == [True, False, True]


def test_a_stage_is_approved_and_promoted_everywhere_with_two_presses(staged_fleet, client, read, operator, approver):
    it = staged_fleet(["prod"], ["prod"], ["prod"])
    it.plan()
    assert "Needs you" in read("/", by=approver)
    assert "Approve prod" not in read(page(it), by=operator)

    assert "You approved prod in" in press(client, it, approver, "reviewing-prod").text
    assert "Needs you" not in read("/", by=approver)
    assert "Promoted prod in" in press(client, it, operator, "promotion-prod").text

    assert Review.objects.count() == Promotion.objects.count() == 3
    assert "prod promoted in 3 of 3" in read(page(it))


def test_a_refused_review_keeps_what_was_typed(staged_fleet, client, approver):
    it = staged_fleet(["prod"], ["prod"])
    it.plan()
    client.force_login(approver)
    stale = " ".join(f"{member.pk}:{'0' * 64}" for member in it)
    answer = client.post(f"{page(it)}stages/prod/approve/", {"digest": stale, "comment": "Looks <fine>"})
    assert answer.status_code == 409
    assert "The evidence changed" in answer.text
    assert "Looks &lt;fine&gt;</textarea>" in answer.text


def test_a_repository_that_waits_for_the_others_is_never_shown_as_ready(staged_fleet, read, client, approver):
    it = first, second = staged_fleet(TWO, TWO)
    first.walk_to("prod").approve("prod")
    second.plan({"dev": destructive()})
    words = read(page(it))
    assert f"In {second.repository}: dev is blocked" in words
    assert "Ready" not in words
    assert "Promote prod in" not in words
    assert "prod waits. dev has not passed" in read(first)

    client.force_login(approver)
    client.post(f"{page(it)}set-aside/", {"campaign": second.pk, "comment": "It is being retired"})

    assert "Promote prod in 1 repository" in read(page(it))
    assert "prod is ready to promote" in read(first)


def test_what_is_kept_gives_way_to_any_change_and_to_the_clock(staged_fleet, web, read):
    it = first, second = staged_fleet(["dev"], ["dev"])
    first.plan()
    second.plan({"dev": destructive("a.b")})
    second.waive("dev", "a.b", days=1)

    def poll():
        return html.unescape(re.search(r'hx-get="([^"]*)"', web.get(page(it)).text)[1])

    address = poll()
    assert web.get(address, headers={"HX-Request": "true"}).status_code == 204
    assert "Promote dev in 2 repositories" in read(page(it))
    first.promote("dev")
    assert web.get(address, headers={"HX-Request": "true"}).status_code == 200
    later = timezone.now() + timedelta(hours=25)
    type(first.repository).objects.update(seen_at=later)
    assert "dev is ready" not in read(page(it))  # the branch was seen in the future
    with patch("django.utils.timezone.now", return_value=later):
        assert "dev is blocked" in read(page(it))


def test_the_page_takes_no_more_queries_for_more_repositories(staged_fleet, web):
    counts = []
    for size in 2, 5:
        it = staged_fleet(*[["prod"]] * size)
        it.plan()
        fleet_members.forget()
        with CaptureQueriesContext(connection) as queries:
            assert web.get(page(it)).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.fixture
def estate_of_four(staged):
    """Two are behind, one is at the target, and one does not use the provider."""
    found = [staged(TWO) for _ in range(4)]
    for it, version in zip(found, ("3.6.3", "3.1.0", RANDOM.target), strict=False):
        for environment in it.environments.values():
            environment.pins.create(kind="provider", source=RANDOM.source, locked=version)
    found[0].repository.available.create(kind="provider", source=RANDOM.source, releases={"": ["3.6.3", "3.9.0"]})
    return found


def test_a_source_is_one_row_that_starts_a_fleet(estate_of_four, web):
    listed = web.get("/inventory/", {"kind": "provider"})
    (row,) = listed.context["rows"]
    assert [use.label for use in row.cells[0].uses] == ["3.1.0", "3.6.3", "3.9.0"]
    assert not row.is_up_to_date
    assert len(web.get("/inventory/", {"kind": "provider", "rows": "repository"}).context["rows"]) == 3
    form = web.get(html.unescape(re.search(r'href="(/fleets/new/[^"]*)"', listed.text)[1])).context["form"]
    assert form.initial.items() >= TARGET.items()

    sent = TARGET | {"repositories": form.initial["repositories"], "in_step": "on", "start": ""}
    assert web.post("/fleets/new/", sent).status_code == 302

    fleet = Fleet.objects.get()
    assert fleet.in_step
    assert [each.repository for each in fleet.campaigns.order_by("pk")] == [it.repository for it in estate_of_four[:2]]


def test_the_preview_covers_every_repository_and_hides_no_error(estate_of_four, web, read):
    first, second, *_ = estate_of_four
    web.post("/fleets/new/", TARGET | {"repositories": [it.repository.pk for it in estate_of_four], "preview": ""})
    one, other = Preview.objects.order_by("repository")
    address = f"/fleets/new/?preview={one.batch}"
    previews.store(one, {"main": first.patch()})
    assert "Working out the edits" in read(address)

    previews.store(other, {"main": second.patch()})
    second.repository.available.create(kind="provider", source=RANDOM.source, releases={"": ["3.6.3"]})
    words = read(address)
    assert "not among the known releases" not in words
    assert "It plans 4 environments" in words
    assert "and the same edit in 3 more" in words

    Preview.objects.filter(pk=other.pk).update(error="No such branch.")
    assert f"{second.repository}: No such branch." in read(address)


@pytest.mark.parametrize(
    ("chosen", "target", "why"),
    [
        (slice(1, 4), TARGET, "has anything to move. Start a campaign there"),
        (slice(2, 4), TARGET, "is at the target or above it"),
        (slice(0, 4), {"provider:hashicorp/rnadom": "3.9.0"}, "None of these repositories uses"),
    ],
)
def test_a_fleet_with_too_little_to_do_is_refused(estate_of_four, web, chosen, target, why):
    sent = target | {"repositories": [it.repository.pk for it in estate_of_four[chosen]], "start": ""}
    assert why in web.post("/fleets/new/", sent).text
    assert not Fleet.objects.exists()


def test_an_ended_fleet_says_what_became_of_each_repository(staged_fleet, read, operator):
    it = staged_fleet(TWO, TWO)
    fleets.abandon(it.fleet, "A bad release", by=operator)
    assert "This fleet is abandoned. Complete in 0 of 2 repositories." in read(page(it))
    assert "Fleet abandoned" in read(f"/audit/?fleet={it.pk}")


def test_whoever_reviews_the_fleet_sees_what_one_repository_added_or_left_out(staged_fleet, read, operator, approver):
    it = first, second, third = staged_fleet(["prod"], ["prod", "prod-old"], ["prod"])
    campaigns.retarget(first.campaign, [RANDOM, Upgrade(RANDOM.kind, "hashicorp/tls", "4.1.0")], by=operator)
    first.build()
    second.exclude("prod", "prod-old")
    it.plan()
    Campaign.objects.filter(pk=third.pk).update(fixes=["a-key"])
    words = read(page(it), by=approver)
    assert re.search(rf"{first.repository} ?: It also upgrades hashicorp/tls 4.1.0", words)
    assert re.search(rf"{second.repository} ?: Excluded, and so not planned: prod-old", words)
    assert re.search(rf"{third.repository} ?: Its patch holds a fix", words)


def test_a_line_says_who_waived_it_and_leads_to_all_its_repositories(staged_fleet, web, read):
    it = *red, _ = staged_fleet(*[["dev"]] * 5)
    for member in red:
        member.plan({"dev": destructive("a.b")})
        member.waive("dev", "a.b")
    assert re.search("waived by approver until .* UTC: Intended", read(page(it)))
    rows = web.get(re.search(r'href="([^"#]*having=\w+)', web.get(page(it)).text)[1]).context["rows"]
    assert [member.campaign.pk for member, _ in rows] == [member.pk for member in red]


def test_a_press_is_carried_out_once_and_holds_no_lock_between_repositories(staged_fleet, client, approver):
    it = staged_fleet(["prod"], ["prod"])
    it.plan()
    client.force_login(approver)
    depths, approve = [], reviews.approve

    def watched(*arguments, **options):
        depths.append(len(connection.atomic_blocks))
        return approve(*arguments, **options)

    sent = {"digest": as_field(it.seen("prod")), "csrfmiddlewaretoken": "of one page"}
    with patch.object(reviews, "approve", watched):
        for _ in range(2):
            assert client.post(f"{page(it)}stages/prod/approve/", sent).url == page(it)
    assert depths == [len(connection.atomic_blocks)] * 2


def test_a_press_that_failed_halfway_may_be_sent_again(staged_fleet, client, approver):
    it = staged_fleet(["prod"], ["prod"])
    it.plan()
    client.force_login(approver)
    approve = reviews.approve

    def only_the_first(*arguments, **options):
        if Review.objects.exists():
            raise RuntimeError
        return approve(*arguments, **options)

    path = f"{page(it)}stages/prod/approve/"
    sent = {"digest": as_field(it.seen("prod")), "csrfmiddlewaretoken": "of one page"}
    with patch.object(reviews, "approve", only_the_first), pytest.raises(RuntimeError):
        client.post(path, sent)
    assert Review.objects.count() == 1
    client.post(path, sent)
    assert Review.objects.values("stage__campaign").order_by().distinct().count() == 2
