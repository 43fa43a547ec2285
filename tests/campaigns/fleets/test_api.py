"""A fleet through the API, from its start to its evidence."""

import io
import json
from datetime import timedelta
from zipfile import ZipFile

import pytest
from click.testing import CliRunner
from django.utils import timezone

from campaigns.audit import verification
from campaigns.cli.verify import verify
from campaigns.models import Campaign
from tests.support.staged import RANDOM, destructive
from tests.support.story import lines, script

UPGRADE = {"kind": "provider", "source": RANDOM.source, "target": RANDOM.target}


def post(user, path, **body):
    return script(user).post(f"/api/v1/{path}", body, content_type="application/json")


def test_a_fleet_is_started_listed_retargeted_and_abandoned(staged, operator):
    for it in staged(["dev"]), staged(["dev"]):
        it.environments["dev"].pins.create(kind="provider", source=RANDOM.source, locked="3.6.3")
    assert post(operator, "fleets", upgrades=[UPGRADE], repository_ids=[10**6]).status_code == 409

    made = post(operator, "fleets", upgrades=[UPGRADE]).json()

    (listed,) = script(operator).get("/api/v1/fleets").json()["items"]
    assert listed == made
    assert made["upgrades"] == [UPGRADE | {"downgrade": False}]
    members = script(operator).get("/api/v1/campaigns", {"fleet": made["id"]}).json()["items"]
    assert [each["id"] for each in members] == made["campaign_ids"] != []
    post(operator, f"fleets/{made['id']}/retarget", upgrades=[UPGRADE | {"target": "3.9.1"}])
    assert {each.targets()[0].target for each in Campaign.objects.filter(fleet=made["id"])} == {"3.9.1"}
    assert post(operator, f"fleets/{made['id']}/abandon").json()["status"] == "abandoned"


@pytest.fixture
def promoted(staged_fleet, operator, approver):
    """Two repositories through prod, one of them with a waiver. A third is set aside."""
    it = first, second, third = staged_fleet(["prod"], ["prod"], ["prod"])
    first.plan()
    second.plan({"prod": destructive()})
    aside = post(approver, f"fleets/{it.pk}/campaigns/{third.pk}/set-aside", reason="Frozen").json()
    assert aside["set_aside_ids"] == [third.pk]
    stage = f"fleets/{it.pk}/stages/prod"
    shown = script(approver).get(f"/api/v1/{stage}").json()
    digests, (finding,) = shown["digests"], shown["findings"]
    waiver = {"fingerprints": finding["fingerprints"], "reason": "Intended", "expires_at": tomorrow()}
    assert post(approver, f"{stage}/waive", digests=digests, **waiver).status_code == 201
    assert post(operator, f"{stage}/approve", digests=digests).status_code == 403
    assert post(approver, f"{stage}/approve", digests=digests).status_code == 201
    answer = post(operator, f"{stage}/promote", digests=digests).json()
    assert [each["campaign_id"] for each in answer["covered"] if each["promotion_id"]] == [first.pk, second.pk]
    assert [each["campaign_id"] for each in answer["not_covered"]] == [third.pk]
    return it


def tomorrow():
    return str(timezone.now().date() + timedelta(days=1))


def test_one_change_report_has_the_fleets_rows_and_no_other(promoted, staged, admin):
    staged(["dev", "prod"]).walk_to("prod")
    rows = lines(script(admin).get("/api/v1/exports/changes", {"fleet": promoted.pk}))
    assert [(row["fleet_id"], row["approved_by"]) for row in rows] == [(promoted.pk, ["approver"])] * 2


@pytest.fixture
def download(admin, tmp_path):
    def save(it, edit=lambda name, content: content):
        answer = script(admin).get(f"/api/v1/fleets/{it.pk}/evidence")
        with ZipFile(io.BytesIO(answer.getvalue())) as sent, ZipFile(tmp_path / "fleet.zip", "w") as saved:
            for name in sent.namelist():
                saved.writestr(name, edit(name, sent.read(name)))
        return tmp_path / "fleet.zip"

    return save


def test_one_bundle_holds_every_campaign_and_verifies(promoted, download):
    path = download(promoted)
    result = CliRunner().invoke(verify, [str(path)])
    assert result.exit_code == 0
    assert f"Fleet {promoted.pk}, of 3 campaigns" in result.output
    with ZipFile(path) as bundle:
        assert "Set aside by approver: Frozen" in bundle.read("summary.html").decode()
        for member in promoted.members[:2]:
            (promotion,) = json.loads(bundle.read(f"campaigns/{member.pk}/promotions.json"))
            assert f"runs/{promotion['run_ids'][0]}/result.json" in bundle.namelist()


def test_an_edit_of_any_campaign_is_found(promoted, download):
    target = f"campaigns/{promoted.members[1].pk}/reviews.json"
    path = download(
        promoted, lambda name, content: content.replace(b"Intended", b"Harmless") if name == target else content
    )
    assert verification.verify(path).faults == [f"{target!r} was edited: its SHA-256 is not the manifest's."]


def test_a_campaign_taken_out_of_the_fleet_in_the_database_is_missed(promoted, download):
    gone = promoted.members[1].pk
    Campaign.objects.filter(pk=gone).update(fleet=None)
    (fault,) = verification.verify(download(promoted)).faults
    assert fault.startswith(f"Campaign {gone} is missing")
