"""`lockstep demo`, from the checkout and as installed elsewhere."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.engines import CACHE
from tests.support.manual import PROJECT


def start(installation):
    demo = installation.start("demo", "--port", str(installation.port), LOCKSTEP_VERSIONS_HOURS="6")
    token = demo.wait_until(lambda: re.search(r"API token: (\S+)\n", demo.output), "the token")[1]
    return demo, httpx.Client(base_url=installation.url, headers={"Authorization": f"Bearer {token}"}, timeout=60)


def first_verdicts(demo, client):
    def verdicts():
        found = [run["verdict"] for run in client.get("/api/v1/runs").json()["items"]]
        return len(found) >= 7 and all(found) and set(found)

    return demo.wait_until(verdicts, "the first verdicts")


def assert_pages_work(demo, client):
    name, password = re.search(r"Sign in: (\S+) (\S+)", demo.output).groups()
    client.get("/accounts/login/")
    form = {"login": name, "password": password, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
    page = client.post("/accounts/login/", data=form, follow_redirects=True).text
    assert "dev is ready to promote" in page
    files = re.findall(r'"(/static/[^"]+)"', page)
    assert "/static/lockstep.css" in files
    assert {client.get(file).status_code for file in files} == {200}


def use_the_fix(admin, title, cause):
    admin.page.goto("/")
    admin.follow(title)
    admin.sees(cause)
    admin.press("Use this fix")
    admin.sees("dev is ready to promote")


def test_demo_reaches_its_verdicts_is_mended_by_its_fixes_and_is_reused_when_run_again(installation, sign_in):
    installation.env["LOCKSTEP_SUGGEST"] = "true"
    home = Path(installation.env["LOCKSTEP_HOME"], "demo")
    home.mkdir(parents=True)
    (home / "packages").symlink_to(CACHE / "packages")
    demo, client = start(installation)
    assert first_verdicts(demo, client) >= {"preexisting_only", "destructive", "no_changes"}
    (fleet,) = client.get("/api/v1/fleets").json()["items"]
    assert (fleet["created_by"], len(fleet["campaign_ids"])) == ("rule:labels", 2)
    assert_pages_work(demo, client)
    assert demo.output.splitlines()[-1].startswith("API token: ")
    admin = sign_in(installation.url, *re.search(r"Sign in: (\S+) (\S+)", demo.output).groups())
    use_the_fix(admin, "Upgrade the service module to v2.0.0", "was renamed to module.service.random_pet.agent_host")
    use_the_fix(admin, "Upgrade the queue module to v2.0.0, with the null provider", "no longer has the input")
    shop = client.get("/api/v1/repositories").json()["items"][-1]
    reader = client.get("/api/v1/environments", params={"repository": shop["id"]}).json()["items"][0]
    admin.page.goto(f"/environments/{reader['id']}/")
    admin.sees("data.terraform_remote_state.platform")
    admin.sees("dev in platform")
    admin.page.goto("about:blank")
    runs = client.get("/api/v1/runs").json()
    demo.stop()
    assert demo.popen.returncode == 0

    demo, client = start(installation)
    assert "Applying" not in demo.output
    assert client.get("/api/v1/runs").json() == runs


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_runs_when_installed_outside_the_checkout(installation, tmp_path, source):
    requirement = f"git+{PROJECT.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path / "dist", PROJECT], check=True)
        requirement = next((tmp_path / "dist").glob("*.whl"))
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    install = [tmp_path / "venv/bin/pip", "install", "-q", "-c", PROJECT / "constraints.txt", requirement]
    subprocess.run(install, check=True)
    installation.command = str(tmp_path / "venv/bin/lockstep")
    demo, client = start(installation)
    assert first_verdicts(demo, client) >= {"preexisting_only", "destructive"}
    assert_pages_work(demo, client)
