"""A campaign as a change record: from its creation to a bundle that verifies, in a browser."""

import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support import forges
from tests.support.servers import wait_for

MODULE = 'resource "terraform_data" "app" {{\n  input = {}\n}}\nvariable "stage" {{}}\n'


@pytest.mark.slow
def test_two_people_take_a_campaign_to_prod_and_its_bundle_verifies(installation, sandbox, sign_in, tmp_path):
    source = sandbox.release("app", "v1.0.0", {"main.tf": MODULE.format('"small"')})
    sandbox.release("app", "v2.0.0", {"main.tf": MODULE.format('var.stage == "prod" ? "large" : "small"')})
    for stage in "dev", "prod":
        sandbox.root_module(
            f"envs/{stage}", f'module "app" {{\n  source = "{source}?ref=v1.0.0"\n  stage = "{stage}"\n}}'
        )
    sandbox.commit()
    remote = sandbox.publish()
    installation.env |= {"LOCKSTEP_FOLLOW_SECONDS": "1", "LOCKSTEP_URL": installation.url}
    installation.serve()
    installation.create_admin()
    admin = sign_in(installation.url, "admin")
    admin.add_person("approver", "Approver", "Auditor", "prod")
    approver = sign_in(installation.url, "approver")

    with forges.GitHub() as github:
        admin.page.goto("/repositories/new/")
        admin.page.get_by_label("Delivery mode").select_option("github")
        api = {"API address": github.api, "API project": forges.PROJECT, "API token": forges.TOKEN}
        admin.fill({"Git address": str(remote)} | api)
        admin.press("Add and scan")
        admin.sees("· scanned")
        campaign = admin.start_campaign({source: "v2.0.0"})
        admin.press("Promote dev")
        admin.sees("prod is blocked")

        approver.page.goto(campaign)
        approver.fill({"Comment": "Why does it grow?"})
        approver.press("Reject")
        approver.sees("Rejected by approver")
        approver.page.locator("#findings [name=findings]").check()
        approver.fill({"Why these changes are intended": "Prod needs the room"})
        approver.press("Waive the ticked")
        approver.sees("prod was rejected")
        approver.press("Approve prod")
        approver.sees("You approved prod")
        admin.page.reload()
        admin.press("Promote prod")
        admin.sees("Pull request #2")

        dev, prod = github.pulls
        assert all(text in prod.description for text in (campaign, "`approver` approved `prod`", "Prod needs the room"))
        sandbox.git("pull", "-q", "--squash", "origin", prod.ref)
        sandbox.commit("Upgrade")
        sandbox.terraform("envs/prod", "init")
        sandbox.terraform("envs/prod", "apply", "-auto-approve")
        prod.state = "merged"
        sandbox.git("push", "-q", "origin", "main")
        admin.sees("This campaign is complete")
        expect(admin.page.locator(".card .badge")).to_have_text([re.compile("Confirmed")] * 2)
        wait_for(lambda: dev.state == "closed", "the pull request that prod's carried to be closed")

    approver.page.reload()
    with approver.page.expect_download() as download:
        approver.follow("Download evidence")
    download.value.save_as(bundle := tmp_path / "evidence.zip")
    verified = installation.run("verify", str(bundle))
    assert verified.returncode == 0, verified.stderr
    with zipfile.ZipFile(bundle) as archive:
        events = archive.read("events.jsonl").decode()
        assert not any(forges.TOKEN.encode() in archive.read(name) for name in archive.namelist())
    assert all(kind in events for kind in ("review.rejection", "review.waiver", "delivery.sent", "rollout.confirmed"))
    assert not any("Traceback" in process.output for process in installation.processes)
