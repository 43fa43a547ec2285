"""A team at work: what people and git can do to campaigns, in any order."""

import os
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from django.db import transaction
from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from campaigns.errors import Refused
from campaigns.gate.facts import Facts
from campaigns.models import Campaign, Delivery, Review, Stage, User
from campaigns.queries import board
from campaigns.workflow import campaigns, deliveries, environments, promotions, reviews, runs, stages
from campaigns.workflow.steps import reversals
from runners.source.upgrades import upgrades_from_options
from tests.model.checks import Checks
from tests.model.forge import Forge
from tests.model.policies import WINDOWS
from tests.support.estate import TAGS, Estate
from tests.support.sandbox import Sandbox
from tests.support.staged import CLEAN, destructive, person

STAGES = ("dev", "staging", "prod")
MOST_STEPS_TO_FINISH = 60
seen = Counter()  # the steps that were taken, and the kinds of event that they caused

choice = st.integers(0, 59)  # of one among whatever there is at that step
# Without a look, the next step meets a branch that Lockstep has not seen yet.
looks = st.sampled_from([True, True, False])
# The steps that a team takes as the page says, before anything else happens.
head_starts = st.sampled_from([1, 0, 0, 2])
# The hours of soak and the windows of stages that move on by themselves from the start, if they do.
unattended = st.none() | st.tuples(st.sampled_from([0, 0, 5]), st.sampled_from(list(WINDOWS)))


def pick(things, number):
    things = list(things)
    return things[number % len(things)] if things else None


class Team(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.it = self.checks = None
        self.serial = 0

    @initialize(
        mode=st.sampled_from(["branch", "gitea", "push"]), shared=st.booleans(), ahead=head_starts, alone=unattended
    )
    def begin(self, mode, shared, ahead, alone=None):
        self.now = datetime(2031, 1, 6, 13, tzinfo=UTC)
        self.stack.enter_context(patch("django.utils.timezone.datetime", SimpleNamespace(now=self._tick)))
        folder = Path(tempfile.mkdtemp())
        self.stack.callback(shutil.rmtree, folder)
        self.stack.enter_context(transaction.atomic())
        self.stack.callback(transaction.set_rollback, True)
        box = Sandbox(folder)
        self.stack.enter_context(patch.dict(os.environ, box.variables))
        self.admin = person("admin", "admin", "operator")
        self.approvers = [person(name, "approver") for name in ("ann", "bob", "cy")]
        self.it = Estate(box, self.admin, self.approvers[0], ("dev", "staging", "prod-a", "prod-b"), delivery_mode=mode)
        if shared:
            self.it.share(["staging", "prod-b"])
        if alone:
            Stage.objects.update(promotes_itself=True, merges_itself=True, soak_hours=alone[0], windows=alone[1])
        self.forge = Forge(self.it)
        self.stack.enter_context(patch("campaigns.worker.handlers.deliver.forge_for", lambda *_: self.forge))
        self.checks = Checks(self.it, self.forge)
        self.it.upgrade()
        self.do_as_the_page_says(0, ahead)

    def teardown(self):
        if self.checks:
            seen.update(self.checks.kinds)
        self.stack.close()

    @invariant()
    def holds(self):
        if self.checks:
            seen["steps"] += 1
            self.checks.run()

    # Time, and the forge.

    def _tick(self, tz):
        self.now += timedelta(microseconds=1)
        return self.now

    @rule(hours=st.sampled_from([1, 3, 11, 30]))
    def let_time_pass(self, hours):
        self.now += timedelta(hours=hours)
        # The first look may have asked after a pull request before it had noted the branch.
        self.it.notice_branches()
        self.it.notice_branches()

    @precondition(lambda self: self.it and self.forge.opened())
    @rule(state=st.sampled_from(["success", "success", "pending", "failure"]), look=looks)
    def run_pipelines(self, state, look):
        """Without a look, the pull requests' turn comes before Lockstep has seen the branch."""
        self.forge.pipelines |= {request.head_commit: state for request in self.forge.opened()}
        self.now += timedelta(minutes=1)
        if look:
            self.it.notice_branches()
        else:
            deliveries.watch(self.it.repository)
            self.it.work()

    # Git.

    def change(self, edit, look):
        """Someone pulls, edits and pushes. An edit that git refuses, as for a conflict, is given up."""
        box = self.it.box
        box.git("fetch", "-q", "origin")
        box.git("reset", "-q", "--hard", "origin/main")
        try:
            edit()
        except (subprocess.CalledProcessError, AssertionError):
            box.git("reset", "-q", "--hard", "origin/main")
            return False
        self.it.push(notice=look)
        return True

    def root(self, number):
        return pick(sorted(self.it.pins()), number)

    def fresh(self):
        self.serial += 1
        return self.serial

    @rule(which=choice, is_read=st.booleans(), look=looks)
    def commit(self, which, is_read, look):
        path = f"envs/{self.root(which)}/notes.tf" if is_read else "README.md"
        self.change(lambda: self.it.box.write({path: f"# {self.fresh()}\n"}), look)

    @rule(which=choice, squash=st.booleans(), look=looks)
    def merge(self, which, squash, look):
        """Any branch that was pushed, withdrawn or not."""
        if delivery := pick(Delivery.objects.exclude(mode="push").exclude(commit="").order_by("-pk"), which % 3):
            self._merge(delivery, squash, look)

    def _merge(self, delivery, squash=True, look=True):
        how = ["--squash"] if squash else ["--no-ff", "--no-commit"]
        return self.change(lambda: self.it.box.git("merge", "-q", *how, f"origin/{delivery.ref}"), look)

    @rule(which=choice, tag=st.sampled_from(TAGS), look=looks)
    def pin_by_hand(self, which, tag, look):
        """A revert, the target by another way, or a newer release."""
        self.change(lambda: self.it.repin(self.root(which), tag), look)

    @rule(look=looks)
    def force_push(self, look):
        self.change(lambda: self.it.box.git("reset", "-q", "--hard", "HEAD~1"), look)

    @rule(which=choice, look=looks)
    def rename(self, which, look):
        old = self.root(which)
        new = f"{old.partition('-')[0]}-r{self.fresh()}"
        self.change(lambda: self.it.box.git("mv", f"envs/{old}", f"envs/{new}"), look)

    @rule(stage=st.sampled_from([*STAGES, "misc"]), look=looks)
    def add_root(self, stage, look):
        if len(self.it.pins()) < 7:
            self.change(lambda: self.it.write_root(f"{stage}-n{self.fresh()}"), look)

    @rule(which=choice, look=looks)
    def delete_root(self, which, look):
        if len(self.it.pins()) > 3:
            self.change(lambda: self.it.box.git("rm", "-rq", f"envs/{self.root(which)}"), look)

    @rule(which=choice)
    def turn_red_or_clean(self, which):
        name = self.root(which)
        self.it.results[name] = CLEAN if self.it.results.get(name, CLEAN) is not CLEAN else destructive("a.b")
        self.change(lambda: self.it.box.write({f"envs/{name}/notes.tf": f"# {self.fresh()}\n"}), True)

    # Admins.

    @rule(
        name=st.sampled_from(STAGES),
        approvals=st.integers(0, 2),
        promotes_itself=st.booleans(),
        merges_itself=st.booleans(),
        waits_for_confirmation=st.booleans(),
        soak_hours=st.sampled_from([0, 0, 2]),
        windows=st.sampled_from(["", *WINDOWS]),
    )
    def change_policy(self, name, **policy):
        stage = Stage.objects.get(name=name)
        stage.take(policy)
        stages.save(stage, by=self.admin)
        self.it.work()

    @rule(which=choice, name=st.sampled_from([*STAGES, "late"]), approvals=st.integers(0, 2))
    def move_to_a_stage(self, which, name, approvals):
        stage = Stage.objects.filter(name=name).first()
        if stage is None:
            stage = stages.save(Stage(name=name, position=90, approvals=approvals), by=self.admin)
            stage.approvers.set(self.approvers)
        environment = pick(self.it.repository.environments.listed(), which)
        environments.set_stage(self.it.repository, [environment.pk], stage, by=self.admin)
        self.it.work()

    @rule(which=choice)
    def ignore(self, which):
        environments.ignore(
            self.it.repository, [pick(self.it.repository.environments.listed(), which).pk], by=self.admin
        )
        self.it.work()

    @rule(which=choice)
    def remove_a_dead_row(self, which):
        if environment := pick(self.it.repository.environments.listed().filter(missing=True), which):
            environments.remove(environment, by=self.admin)
            self.it.work()

    @rule(who=choice)
    def deactivate_or_reactivate(self, who):
        approver = pick(self.approvers, who)
        approver.is_active = not approver.is_active
        approver.save()

    # Operators and approvers. What the workflow refuses is a step too.

    def open_campaign(self, number):
        return pick(Campaign.objects.filter(status="open").order_by("pk"), number)

    def gate(self, campaign):
        return campaign and board.open_gate(Facts.load(campaign.pk))

    @precondition(lambda self: self.it and Campaign.objects.filter(status="open").count() < 2)
    @rule(tag=st.sampled_from(TAGS[1:]), left_out=st.none() | choice)
    def start(self, tag, left_out):
        with suppress(Refused):
            self.it.upgrade(tag, only=set(self.it.pins()) - {left_out is not None and self.root(left_out)})

    @rule(number=choice, tag=st.sampled_from(TAGS[1:]))
    def retarget(self, number, tag):
        if campaign := self.open_campaign(number):
            with suppress(Refused):
                campaigns.retarget(campaign, upgrades_from_options(modules=[f"{self.it.source}={tag}"]), by=self.admin)
            self.it.work()

    @rule(
        number=choice,
        who=choice,
        kind=st.sampled_from(["approve", "approve", "reject", "exclude", "end"]),
        which=choice,
    )
    def review(self, number, who, kind, which):
        campaign, by = self.open_campaign(number), pick(self.approvers, who)
        if not (gate := self.gate(campaign)):
            return
        with suppress(Refused):
            if kind == "exclude" and gate.tested:
                reviews.exclude(gate.stage, gate.digest, pick(gate.tested, which).pk, "Not now", by=by)
            elif kind == "end" and (ended := pick(Review.objects.exclude(kind="approval"), which)):
                reviews.end(campaign, ended.pk, "On second thoughts", by=by)
            elif kind in ("approve", "reject"):
                getattr(reviews, kind)(gate.stage, gate.digest, "As discussed", by=by)
        self.it.work()

    @rule(number=choice, works=looks)
    def promote(self, number, works):
        if gate := self.gate(self.open_campaign(number)):
            with suppress(Refused):
                promotions.promote(gate.stage, gate.digest, by=self.admin)
            if works:
                self.it.work()

    @rule(number=choice, which=choice)
    def include(self, number, which):
        campaign = self.open_campaign(number)
        if campaign and (rollout := pick(campaign.rollouts.exclude(exclusion="").order_by("pk"), which)):
            with suppress(Refused):
                campaigns.include(campaign, [rollout.pk], by=self.admin)
            self.it.work()

    @rule(which=choice)
    def withdraw(self, which):
        if delivery := pick(Delivery.objects.order_by("-pk"), which % 3):
            with suppress(Refused):
                deliveries.withdraw(delivery, by=self.admin)
            self.it.work()

    @rule(number=choice, reverses=st.booleans())
    def abandon(self, number, reverses):
        if campaign := self.open_campaign(number):
            campaigns.abandon(campaign, "", by=self.admin)
            self.it.work()
            self.checks.offers_undo_only_their_own(campaign)
            offers = [offer for offer in reversals.offers(campaign) if offer.is_complete]
            if reverses and offers:
                with suppress(Refused):
                    campaigns.reverse(campaign, offers[0].rollouts[0].pk, by=self.admin)
                self.it.work()

    @rule(number=choice, steps=st.integers(1, 4))
    def do_as_the_page_says(self, number, steps):
        for _ in range(steps):
            if campaign := self.open_campaign(number):
                self.next_step(campaign)

    @rule(number=choice)
    def finish(self, number):
        """The next steps must lead to an end, and none may be refused."""
        if (campaign := self.open_campaign(number)) and number % 3 == 0:
            taken = []
            while Campaign.objects.get(pk=campaign.pk).is_open:
                taken.append(self.next_step(campaign))
                assert len(taken) < MOST_STEPS_TO_FINISH, taken

    def next_step(self, campaign):
        self.it.notice_branches()
        self.checks.run()
        campaign.refresh_from_db()
        step, gate = self.it.situation(campaign).step, self.gate(campaign)
        if campaign.is_open:
            getattr(self, f"_step_{step or 'wait'}")(campaign, gate)
            self.it.work()
            self.checks.run()
        return step

    def _able(self, gate=None):
        """An approver who has not decided. If there is none, an admin makes one."""
        decided = {review.by_id for review in gate.decisions} if gate else ()
        able = [each for each in self.approvers if each.is_active and each.pk not in decided]
        if not able:
            able = [person(f"new-{self.fresh()}", "approver", approves=[*STAGES, "late"])]
            self.approvers += able
        return able[0]

    def _step_promote(self, campaign, gate):
        promotions.promote(gate.stage, gate.digest, by=self.admin)

    def _step_wait(self, campaign, gate):
        self.now = gate.timing.opens_at
        self.it.notice_branches()

    def _step_await_merge(self, campaign, gate):
        pulls = Delivery.objects.filter(promotion__stage__campaign=campaign, pull_state="open")
        first = pulls.order_by("promotion__stage__position").first()
        if "your team merges" in first.merge_obstacle or "conflict" in first.merge_obstacle:
            self._step_merge(campaign, gate)
        elif "window" in first.merge_obstacle or "soak" in first.merge_obstacle:
            self.let_time_pass(3)
        elif "not confirmed" in first.merge_obstacle:
            self._step_apply(campaign, gate)
        else:
            self.run_pipelines("success", look=True)

    def _step_approve(self, campaign, gate):
        reviews.approve(gate.stage, gate.digest, by=self._able(gate))

    def _step_answer(self, campaign, gate):
        rejection = gate.rejections[0]
        if User.objects.get(pk=rejection.by_id).is_active:
            reviews.approve(gate.stage, gate.digest, by=rejection.by)
        else:
            reviews.end(campaign, rejection.pk, "They left", by=self._able())

    def _step_mend(self, campaign, gate):
        expiry = timezone.now() + timedelta(days=2)
        reviews.waive(gate.stage, gate.digest, ["of-a.b"], "Intended", expiry, by=self._able())

    def _step_plan(self, campaign, gate):
        errored = next(rollout for rollout in gate.tested if rollout.run.status == "errored")
        reviews.exclude(gate.stage, gate.digest, errored.pk, "It is gone", by=self._able())

    def _step_plan_cancelled(self, campaign, gate):
        runs.plan_all_stages(campaign, by=self.admin)

    def _step_withdraw(self, campaign, gate):
        stale = next(
            each for each in self.it.rows(campaign) if each.delivery_id and (each.has_drifted or each.fails_anew)
        )
        deliveries.withdraw(Delivery.objects.get(pk=stale.delivery_id), by=self.admin)

    def _step_merge(self, campaign, gate):
        waiting = [each for each in self.it.rows(campaign) if each.awaits_merge and each.delivery_id]
        delivery = Delivery.objects.get(pk=waiting[0].delivery_id)
        before = self.it.pins()
        if delivery.is_push or not self._merge(delivery) or self.it.pins() == before:
            deliveries.withdraw(delivery, by=self.admin)

    def _step_apply(self, campaign, gate):
        merged = [rollout for rollout in self.it.rows(campaign) if rollout.awaits_confirmation]
        for rollout in merged:
            self.it.results.pop(rollout.environment.settings.path.removeprefix("envs/"), None)
        runs.plan_again(campaign, [rollout.pk for rollout in merged], by=self.admin)

    def _step_mend_environment(self, campaign, gate):
        unread = [rollout.environment_id for rollout in self.it.rows(campaign) if rollout.error]
        environments.ignore(self.it.repository, unread, by=self.admin)

    def _step_retarget(self, campaign, gate):
        campaigns.abandon(campaign, "It has no use", by=self.admin)

    _step_build = _step_retarget
