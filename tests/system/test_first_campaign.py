"""The main job, in a browser, on real processes and engines, in both ways to run."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from campaigns.demo import sample, sources
from runners.host import Host
from tests.support.engines import CACHE, engine_binary


@pytest.fixture
def platform(installation, tmp_path):
    engine_binary(sample.ENGINE)
    built = sample.build(tmp_path / "sample", Host(home=CACHE))
    installation.env["TF_CLI_CONFIG_FILE"] = str(built.cli_configuration)
    return built


def states(platform):
    return {path.name: path.read_bytes() for path in (platform.folder / "states").iterdir()}


@pytest.fixture(params=["embedded", "team"])
def way(request, installation):
    if request.param == "team":
        installation.for_a_team(request.getfixturevalue("postgres"))
    return request.param


@pytest.mark.slow
@pytest.mark.unmigrated
def test_clean_upgrade_reaches_prod_and_destructive_one_is_refused(way, installation, platform, sandbox, sign_in):
    def git(*arguments):
        return sandbox.git(*arguments, cwd=platform.remote)

    server = installation.serve()
    server.wait_until(lambda: "lockstep createadmin" in server.output, "the hint about the first admin")
    if way == "team":
        installation.worker()
    installation.create_admin()
    main, states_before = git("rev-parse", "main"), states(platform)

    admin = sign_in(installation.url, "admin")
    admin.add_person("approver", "Approver", "staging", "prod")
    admin.add_repository(platform.remote)
    expect(admin.page.locator("tbody td:nth-child(2)")).to_have_text(list(sources.ENVIRONMENTS))
    approver = sign_in(installation.url, "approver")

    clean = admin.start_campaign({"hashicorp/random": " v3.9.0 "})
    for stage in sources.ENVIRONMENTS:
        if stage in ("staging", "prod"):
            admin.sees(f"{stage} passes its plans. It waits for approval")
            digest = admin.page.locator("#gate [name=digest]").input_value()
            assert admin.post(f"{clean}stages/{stage}/promote/", digest=digest).status == 409
            assert admin.post(f"{clean}stages/{stage}/approve/", digest=digest).status == 403
            approver.page.goto(clean)
            approver.press(f"Approve {stage}")
            approver.sees(f"You approved {stage}")
            admin.page.reload()
        admin.press(f"Promote {stage}")
        admin.sees(f"Promoted {stage}")
    expect(admin.page.locator(".delivery .badge")).to_have_text([re.compile("Delivered")] * 4)

    assert git("diff", "--name-only", "main", "lockstep/1/dev-r1").split() == [
        "envs/dev/.terraform.lock.hcl",
        "envs/dev/versions.tf",
    ]
    for name in sources.ENVIRONMENTS:
        assert '"~> 3.9.0"' in git("show", f"lockstep/1/prod-r1:envs/{name}/versions.tf")
        lock = git("show", f"lockstep/1/prod-r1:envs/{name}/.terraform.lock.hcl")
        assert re.search(r'random" \{\n  version += "3.9.0"\n.*\n  hashes = \[\n    "h1:', lock)

    destructive = admin.start_campaign({platform.service: "v2.0.0"})
    admin.sees("dev is blocked: the upgrade changes something there")
    expect(admin.page.get_by_role("button", name="Promote dev")).to_be_disabled()
    digest = admin.page.locator("#gate [name=digest]").input_value()
    for stage, reason in ("dev", "The upgrade changes envs/dev"), ("prod", "Promote dev first"):
        refusal = admin.post(f"{destructive}stages/{stage}/promote/", digest=digest)
        assert refusal.status == 409
        assert re.search(f"{stage} cannot be promoted[^<]*{reason}", refusal.text())
    admin.follow("envs/dev")
    admin.sees("Deletes 1 resource and creates 1 resource; 1 other change was there before")
    expect(admin.page.locator("#caused h3").first).to_have_text("delete module.service.random_pet.agent-host")

    admin.page.goto("/settings/tokens/")
    admin.fill({"Name": "audit"})
    admin.press("Create")
    bearer = {"Authorization": f"Bearer {admin.page.locator('#secret').inner_text()}"}
    runs = httpx.get(f"{installation.url}/api/v1/runs", headers=bearer).json()["items"]
    assert [run["verdict"] for run in runs] == ["preexisting_only"] * 4 + ["destructive"]

    assert "lockstep/2" not in git("branch")
    assert (git("rev-parse", "main"), states(platform)) == (main, states_before)
    assert installation.python("from campaigns.audit import chain; print(chain.check().broken_at)") == "None"
    assert not any("Traceback" in process.output for process in installation.processes)
