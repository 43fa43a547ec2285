"""From a module's tag to prod in three repositories, on Gitea, PostgreSQL, Redis, real processes and a real engine.

The test plays the team's pipelines: they report a check on each pull request, apply what is merged, and tell Lockstep
of a new tag.
"""

import os
import signal
from pathlib import PurePosixPath

import pytest
import requests

from tests.drills.site import SHORT_LEASE, kill
from tests.support import gitea
from tests.support.forges import Endpoint
from tests.support.sandbox import Sandbox
from tests.support.servers import wait_for
from tests.support.staged import STAGES

pytestmark = pytest.mark.slow

NAMES = ("billing", "search", "shop")
PATIENCE = 240  # seconds
FIRST = 'resource "terraform_data" "network" {\n  input = "10.0.0.0/16"\n}\n'
RENAMED = FIRST.replace('"network"', '"this"')
MOVED = "moved {\n  from = terraform_data.network\n  to   = terraform_data.this\n}\n"
ACCOUNTS = """
from campaigns.models import Stage, User
User.objects.create(username="lead", roles=["admin", "operator", "approver"]).approves.set(Stage.objects.all())
User.objects.create(username="pipeline", roles=["operator"])
"""


class Api:
    def __init__(self, installation, account):
        self.url, self.session = f"{installation.url}/api/v1", requests.Session()
        self.session.trust_env = False
        self.session.headers["Authorization"] = f"Bearer {installation.run('createtoken', account).stdout.strip()}"

    def __call__(self, path, body=None, method=None):
        response = self.session.request(method or ("GET" if body is None else "POST"), f"{self.url}/{path}", json=body)
        assert response.ok, f"{path}: {response.text}"
        return response.json()

    def items(self, path):
        found, query = [], "&" if "?" in path else "?"
        while page := self(f"{path}{query}limit=1000&after={found[-1]['id'] if found else 0}")["items"]:
            found += page
        return found


class Repository:
    """Has a root for each stage, and the pipeline that applies them."""

    def __init__(self, folder, name, module_url):
        self.name, self.box, self.project = name, Sandbox(folder / name), gitea.server().project(name)
        for stage in STAGES:
            self.box.root_module(f"envs/{stage}", f'module "network" {{\n  source = "git::{module_url}?ref=v1.0.0"\n}}')
        self.first_commit = self.applied_commit = self.box.commit()
        self.project.push(self.box.repo)
        self.project.protect(checks=["ci", "lockstep"])
        self.checked, self.applied = set(), []

    def run_pipeline(self):
        for commit in {pull["head"]["sha"] for pull in self.project.pulls()} - self.checked:
            self.project.set_status(commit, "ci", "success")
            self.checked.add(commit)
        if self.project.head() == self.applied_commit:
            return
        self.box.git("pull", "-q", "--ff-only", self.project.git_url(), "main")
        for path in self.box.git("diff", "--name-only", self.applied_commit, "HEAD").split():
            root = PurePosixPath(path).parent
            self.box.terraform(str(root), "init", "-input=false")
            self.box.terraform(str(root), "apply", "-input=false", "-auto-approve")
            self.applied.append(root.name)
        self.applied_commit = self.box.git("rev-parse", "HEAD")


class Team:
    def __init__(self, installation, sandbox, folder):
        self.installation, self.sandbox = installation, sandbox
        self.module = gitea.server().project("network")
        self.module.configure(private=False)
        self._tag("v1.0.0", FIRST)
        self.repositories = [Repository(folder, name, self.module.url) for name in NAMES]
        installation.python(ACCOUNTS)
        installation.serve()
        self.worker = installation.worker()
        self.lead, self.pipeline = Api(installation, "lead"), Api(installation, "pipeline")
        policy = {"promotes_itself": True, "merges_itself": True, "waits_for_confirmation": True}
        for stage in STAGES:
            self.lead(f"stages/{stage}", policy, "PATCH")
        for each in self.repositories:
            self.lead("repositories", {"name": each.name, **each.project.settings})
        wait_for(lambda: all(each["scanned_at"] for each in self.lead.items("repositories")), "the scans")
        terms = {"sources": [f"git::{self.module.url}"], "up_to": "minor", "min_age_hours": 0}
        self.lead("rules", {"name": "network", **terms})
        self.pipeline("sources/refresh", {})
        wait_for(lambda: not self.lead("sources")["checking"], "the first list of releases")
        self.set_up_until = self.lead.items("events")[-1]["id"]

    def _tag(self, tag, main):
        self.sandbox.release("network", tag, {"main.tf": main})
        self.module.push(self.sandbox.root / "git" / "network", "HEAD:refs/heads/main", tag)

    def release(self, releases):
        """Returns the fleet that the rule opens."""
        for tag, main in releases.items():
            self._tag(tag, main)
        self.pipeline("sources/refresh", {})
        (fleet,) = wait_for(lambda: self.lead.items("fleets"), "the rule's fleet")
        assert len(fleet["campaign_ids"]) == len(NAMES)
        return fleet

    def until(self, condition, what):
        def go_on():
            for each in self.repositories:
                each.run_pipeline()
            return condition()

        return wait_for(go_on, what, PATIENCE)

    def kill_the_worker_in_a_plan(self):
        """It is frozen first, so that the plan cannot end between the look and the kill."""
        group = self.worker.popen.pid

        def is_caught():
            if not self.lead.items("runs?status=running"):
                return False
            os.killpg(group, signal.SIGSTOP)
            if self.lead.items("runs?status=running"):
                return True
            os.killpg(group, signal.SIGCONT)
            return False

        wait_for(is_caught, "a plan to be under way", PATIENCE)
        kill(self.worker)
        self.worker = self.installation.worker()

    def gates(self, fleet, stage):
        return [self.lead(f"campaigns/{pk}/stages/{stage}/gate") for pk in fleet["campaign_ids"]]

    def approve(self, fleet, stage):
        def lacks_only_approval():
            failing = [[c["name"] for c in gate["checks"] if not c["passes"]] for gate in self.gates(fleet, stage)]
            return failing == [["Approved"]] * len(NAMES)

        self.until(lacks_only_approval, f"{stage} to need its approval")
        assert not any(stage in each.applied for each in self.repositories)
        path = f"fleets/{fleet['id']}/stages/{stage}"
        self.lead(f"{path}/approve", {"digests": self.lead(path)["digests"]})

    def acts_of(self, actor):
        events = self.lead.items(f"events?person={actor}")
        return [event["kind"] for event in events if event["id"] > self.set_up_until]


@pytest.fixture
def chat():
    with Endpoint() as server:
        yield server


@pytest.fixture
def team(postgres, chat, installation, sandbox, tmp_path):
    installation.for_a_team(postgres)
    installation.env |= SHORT_LEASE | {
        "LOCKSTEP_FOLLOW_SECONDS": "3",
        "LOCKSTEP_SUGGEST": "true",
        "LOCKSTEP_NOTIFY_URLS": chat.url.replace("http", "json"),
    }
    return Team(installation, sandbox, tmp_path)


def heard(chat, headline):
    return [body["message"] for _, _, body in chat.requests if body["title"].startswith(headline)]


def test_a_harmless_release_reaches_prod_everywhere_for_two_approvals(team, chat):
    fleet = team.release({"v1.1.0": RENAMED + MOVED})
    team.until(lambda: all("preview" in each.applied for each in team.repositories), "preview to be applied")
    team.kill_the_worker_in_a_plan()
    team.approve(fleet, "staging")
    team.approve(fleet, "prod")
    team.until(lambda: team.lead(f"fleets/{fleet['id']}")["status"] == "complete", "the fleet to be complete")

    assert [each["state"] for each in team.lead.items("rollouts")] == ["confirmed"] * len(NAMES) * len(STAGES)
    for each in team.repositories:
        assert each.applied == list(STAGES)
        # Gitea's list does not say who merged.
        merged_by = [each.project.pull(pull["number"])["merged_by"]["login"] for pull in each.project.pulls("all")]
        assert merged_by == [each.project.lockstep.name] * len(STAGES)
        for stage in STAGES:
            assert "?ref=v1.1.0" in (each.box.repo / "envs" / stage / "main.tf").read_text()
            assert each.box.terraform(f"envs/{stage}", "state", "list") == "module.network.terraform_data.this"
    assert [each["created_by"] for each in team.lead.items("campaigns")] == ["rule:network"] * len(NAMES)
    # Each of the two approvals is recorded in every campaign.
    assert [kind for kind in team.acts_of("lead") if not kind.startswith("fleet.")] == ["review.approval"] * 6
    assert team.acts_of("pipeline") == ["versions.requested"]
    assert len(heard(chat, "Approval needed")) == 2


def test_a_harmful_release_stops_in_dev_with_its_fix_and_nothing_delivered(team, chat):
    fleet = team.release({"v1.1.0": f"# A comment.\n{FIRST}", "v1.2.0": RENAMED})
    team.kill_the_worker_in_a_plan()

    def searches():
        found = [each for pk in fleet["campaign_ids"] for each in team.lead.items(f"campaigns/{pk}/searches")]
        return [each["nearest_safe"] for each in found if each["ended"]]

    team.until(lambda: len(searches()) == len(NAMES) and heard(chat, "Advice"), "the rule's advice")

    assert searches() == ["v1.1.0"] * len(NAMES)
    assert [(run["stage"], run["verdict"]) for run in team.lead.items("runs")] == [("dev", "destructive")] * len(NAMES)
    for pk in fleet["campaign_ids"]:
        (diagnosis,) = team.lead.items(f"campaigns/{pk}/diagnoses")
        assert diagnosis["advice"]["suggestions"][0]["proven"]
        assert team.lead(f"campaigns/{pk}/fixes")["used"] == []
    (advice,) = heard(chat, "Advice")
    assert "Proven fix" in advice
    assert "passes there: v1.1.0" in advice
    assert team.lead.items("promotions") == team.lead.items("reviews") == team.acts_of("lead") == []
    for each in team.repositories:
        assert each.project.pulls("all") == []
        branches = {branch["name"]: branch["commit"]["id"] for branch in each.project.call("GET", "branches")}
        assert branches == {"main": each.first_commit}
