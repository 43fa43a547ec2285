"""A team's repository on real git, with real scans, revisions and deliveries. The test supplies the plans' results."""

import re
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from campaigns.gate.facts import Facts
from campaigns.models import Campaign, Delivery, Environment, Event, Job, Run
from campaigns.queries import board, situation
from campaigns.worker import attempts, nothing
from campaigns.workflow import campaigns, comparison_runs, runs
from runners.source.upgrades import upgrades_from_options
from tests.support.inline import Inline
from tests.support.sandbox import Sandbox
from tests.support.staged import CLEAN, approve, gate_of, promote

TAGS = ("v1.0.0", "v1.1.0", "v1.2.0", "v1.3.0")
SHARED = "shared/main.tf"
_REF = re.compile(r"\?ref=(v[\d.]+)")


class Estate(Inline):
    """Each root is a folder under envs/ that calls one git module."""

    def __init__(self, box: Sandbox, admin, approver, names=("dev", "prod"), **settings):
        super().__init__(box, admin)
        self.approver = approver
        self.results = {}  # by the root's folder name; any other plan is clean
        self.source = {box.release("app", tag, {"main.tf": f"# {tag}\n"}) for tag in TAGS}.pop()
        box.write({".terraform-version": f"{box.engine.version}\n"})
        for name in names:
            self.write_root(name)
        box.commit()
        self.bare = box.publish()
        self.add_repository(**settings)

    def work(self) -> None:
        supplied = {Job.Kind.PLAN: self._plan, Job.Kind.DIAGNOSE: self._skip, Job.Kind.VERSIONS: self._skip}
        supplied |= {Job.Kind.PLAN_HEAD: partial(self._plan, runs=comparison_runs), Job.Kind.DIAGNOSE_HEAD: self._skip}
        handlers = {kind: replace(attempts.HANDLERS[kind], perform=perform) for kind, perform in supplied.items()}
        with patch.dict(attempts.HANDLERS, handlers):
            super().work()

    def _plan(self, run_id, host, runs=runs):
        spec = runs.start(run_id)
        if spec is None:
            return nothing
        if spec.footprint.error:
            return partial(runs.fail, run_id, spec.footprint.error)
        return partial(runs.finish, run_id, self.results.get(spec.environment.path.removeprefix("envs/"), CLEAN))

    def _skip(self, subject_id, host):
        return nothing

    def write_root(self, name, tag=TAGS[0]) -> None:
        backend = f'terraform {{\n  backend "local" {{\n    path = "{self.box.state(name)}"\n  }}\n}}\n'
        self.box.write({f"envs/{name}/backend.tf": backend})
        self.pin(name, tag)

    def pin(self, name, tag) -> None:
        self.box.write({f"envs/{name}/main.tf": f'module "app" {{\n  source = "{self.source}?ref={tag}"\n}}\n'})

    def share(self, names) -> None:
        """Has these roots call the module through one local module, which couples them."""
        self.box.write({SHARED: f'module "app" {{\n  source = "{self.source}?ref={TAGS[0]}"\n}}\n'})
        self.push({f"envs/{name}/main.tf": 'module "shared" {\n  source = "../../shared"\n}\n' for name in names})

    def repin(self, name, tag) -> None:
        """Wherever the root's pin is written."""
        path = self.box.repo / "envs" / name / "main.tf"
        path = path if _REF.search(path.read_text()) else self.box.repo / SHARED
        path.write_text(_REF.sub(f"?ref={tag}", path.read_text()))

    def pins(self, commit="main") -> dict[str, str]:
        """Each root's folder name with its tag, as git has them."""
        found = self.box.git("grep", "-e", "source = ", commit, cwd=self.bare).splitlines()
        tags = {line.split(":")[1]: match[1] if (match := _REF.search(line)) else None for line in found}
        return {path.split("/")[1]: tag or tags[SHARED] for path, tag in tags.items() if path != SHARED}

    def push(self, files=None, *, notice=True) -> str:
        self.box.write(files or {})
        commit = self.box.commit()
        self.box.git("push", "-q", "--force", "origin", "main")
        if notice:
            self.notice_branches()
        return commit

    def merge(self, delivery: Delivery, *, squash=True, notice=True) -> str:
        self.box.git("fetch", "-q", "origin")
        self.box.git("merge", "-q", *(["--squash"] if squash else ["--no-ff", "--no-commit"]), f"origin/{delivery.ref}")
        return self.push(notice=notice)

    def upgrade(self, tag=TAGS[1], *, only=None) -> Campaign:
        known = self.repository.environments.in_use().exclude(stage=None)
        chosen = [each.pk for each in known if only is None or each.path.removeprefix("envs/") in only]
        targets = upgrades_from_options(modules=[f"{self.source}={tag}"])
        campaign = campaigns.create(self.repository, targets, chosen, by=self.admin)
        self.work()
        return campaign

    def promote(self, campaign, stage, *, work=True) -> Delivery | None:
        if gate_of(campaign, stage).approvals_needed:
            approve(campaign, stage, self.approver)
        promotion = promote(campaign, stage, self.admin)
        if work:
            self.work()
        return promotion.deliveries.first()

    def environment(self, name) -> Environment:
        return self.repository.environments.get(path=f"envs/{name}")

    def states(self, campaign) -> dict[str, str]:
        return {each.environment.settings.path.removeprefix("envs/"): each.state for each in self.rows(campaign)}

    def rows(self, campaign):
        return Facts.load(campaign.pk).rollouts

    def situation(self, campaign) -> situation.Situation:
        facts = Facts.load(campaign.pk)
        failed = Delivery.objects.filter(promotion__stage__campaign=campaign, status="failed")
        return situation.of(facts, board.open_gate(facts), undelivered=failed.exists())

    def events(self, campaign, kind) -> list[Event]:
        return list(Event.objects.filter(campaign_id=campaign.pk, kind=kind).order_by("pk"))

    def runs(self, name):
        return Run.objects.filter(rollout__environment=self.environment(name))
