"""Merges by policy, and the gate's status, on a real Gitea. Scans and revisions are real, and plans are supplied."""

import zipfile
from io import BytesIO

import pytest

from campaigns.delivery.forges.gitea import Gitea
from campaigns.exports import changes
from campaigns.models import Campaign, Delivery, Job, Stage
from campaigns.workflow import campaigns, deliveries
from runners.source.upgrades import upgrades_from_options
from tests.support import gitea
from tests.support.estate import TAGS, Estate
from tests.support.servers import wait_for
from tests.support.staged import approve, destructive

pytestmark = pytest.mark.slow


class OnGitea(Estate):
    """The branch is protected, and requires Lockstep's status alone. So the pipeline's check is Lockstep's to heed."""

    def add_repository(self, **_):
        self.project = gitea.server().project()
        self.project.push(self.box.repo)
        self.project.protect(checks=["lockstep"], enable_push=True)
        fields = self.project.settings
        return super().add_repository({"token": fields.pop("token")}, **fields)

    def pins(self, commit="main"):
        self.box.git("fetch", "-q", self.project.git_url(), "+main:main", cwd=self.bare)
        return super().pins(commit)

    def pipeline(self, state="success"):
        for pull in self.project.pulls():
            self.project.set_status(pull["head"]["sha"], "ci", state)

    def look_until(self, condition):
        """Gitea takes a moment to check a pull request, and to see a push to it."""
        wait_for(lambda: self.notice_branches() or condition(), "Lockstep to get there", 120)

    def status(self, commit):
        found = self.project.statuses(commit)["lockstep"]
        return found["status"], found["description"]


@pytest.fixture
def on_gitea(sandbox, admin, approver, monkeypatch):
    monkeypatch.setattr("campaigns.worker.merging._LONGEST_START", 0)

    def make(names=("dev",), **policy):
        Stage.objects.update(**{"promotes_itself": True, "merges_itself": True} | policy)
        return OnGitea(sandbox, admin, approver, names)

    return make


def latest() -> Delivery:
    return Delivery.objects.last()


def have_ended():
    return not Campaign.objects.filter(status="open").exists()


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_one_approval_takes_a_release_through_each_stage_in_turn(on_gitea, approver, client, method):
    it = on_gitea(["dev", "preview", "prod"])
    it.project.configure(default_merge_style=method)
    campaign = it.upgrade()
    approve(campaign, "prod", approver)
    it.work()
    dev, preview, prod = Delivery.objects.all()
    assert it.status(prod.commit) == ("success", "prod passed its gate.")

    for delivery in preview, prod:
        it.project.set_status(delivery.commit, "ci", "success")
    it.notice_branches()
    assert latest().merge_obstacle == "It goes after dev, which is not merged yet."
    assert set(it.pins().values()) == {TAGS[0]}

    it.pipeline()
    it.look_until(have_ended)
    assert it.states(campaign) == dict.fromkeys(["dev", "preview", "prod"], "confirmed")
    assert set(it.pins().values()) == {TAGS[1]}
    account, merges = it.project.lockstep.name, it.events(campaign, "pull_request.merged")
    assert [(each.actor, each.data["merged_by"], each.data["commit"], each.data["checks"]) for each in merges] == [
        ("", account, delivery.commit, ["ci"]) for delivery in (dev, preview, prod)
    ]
    rows = changes.of_campaign(campaign)
    assert [row.approved_by for row in rows] == [[], [], ["approver"]]
    assert {(row.promoted_by, row.merged_by, row.merged_as_tested) for row in rows} == {(None, account, True)}
    assert all(row.merge_asked_at for row in rows)

    it.admin.roles = ["auditor"]
    it.admin.save()
    client.force_login(it.admin)
    bundle = client.get(f"/campaigns/{campaign.pk}/evidence/")
    summary = zipfile.ZipFile(BytesIO(b"".join(bundle))).read("summary.html").decode()
    assert summary.count("Asked for by policy.") == summary.count(f"By {account} on the forge.") == 3


def test_checks_that_are_absent_pending_or_failing_hold_the_merge(on_gitea):
    it = on_gitea()
    campaign, obstacles = it.upgrade(), []
    for state in None, "pending", "failure", "failure":
        if state:
            it.pipeline(state)
        it.notice_branches()
        obstacles.append(latest().merge_obstacle)
    assert obstacles[:3] == [
        "No check has passed on it yet.",
        "It waits for the forge's checks: ci.",
        "A check failed on the forge: ci.",
    ]
    assert (it.pins(), len(it.events(campaign, "pull_request.not_merged"))) == ({"dev": TAGS[0]}, 1)
    it.pipeline()
    it.look_until(have_ended)


def test_a_commit_that_someone_adds_turns_it_red_until_it_is_taken_off(on_gitea):
    it = on_gitea()
    it.upgrade()
    tested = latest()
    added = it.project.commit({"envs/dev/more.tf": "# more\n"}, tested.ref)
    it.project.set_status(added, "ci", "success")
    it.look_until(lambda: latest().gate_state == "failure")
    red = "failure", f"Its branch is no longer at {tested.commit[:10]}, the commit that was tested."
    assert it.status(added) == it.status(tested.commit) == red
    assert it.project.try_merge(tested.number).status_code == 405

    it.box.git("fetch", "-q", it.project.git_url(), tested.ref)
    it.project.push(it.box.repo, f"+{tested.commit}:refs/heads/{tested.ref}")
    it.project.set_status(tested.commit, "ci", "success")
    it.look_until(have_ended)
    assert it.status(tested.commit)[0] == "success"


def test_a_commit_that_is_added_at_the_last_moment_is_not_merged(on_gitea, monkeypatch):
    it, read = on_gitea(), Gitea.read
    it.upgrade()
    it.pipeline()

    def read_and_be_overtaken(forge, number):
        request = read(forge, number)
        if latest().merge_asked_at and it.project.head(latest().ref) == latest().commit:
            added = it.project.commit({"envs/dev/more.tf": "# more\n"}, latest().ref)
            it.project.set_status(added, "lockstep", "success")
        return request

    monkeypatch.setattr(Gitea, "read", read_and_be_overtaken)
    it.look_until(lambda: latest().gate_state == "failure")
    assert (it.pins(), latest().merge_asked_at) == ({"dev": TAGS[0]}, None)


@pytest.mark.parametrize("how", ["withdraw", "abandon"])
def test_a_withdrawn_promotion_is_red_and_cannot_be_merged_by_reopening(on_gitea, admin, how):
    it = on_gitea(promotes_itself=False)
    campaign = it.upgrade()
    it.promote(campaign, "dev")
    it.pipeline()
    deliveries.withdraw(latest(), by=admin) if how == "withdraw" else campaigns.abandon(campaign, "No", by=admin)
    it.work()
    state, description = it.status(latest().commit)
    assert (state, description.partition(" ")[0], latest().pull_state) == ("failure", "Withdrawn.", "closed")
    it.project.call("PATCH", f"pulls/{latest().number}", {"state": "open"})
    assert it.project.try_merge(latest().number).status_code == 405


def test_a_commit_elsewhere_on_the_base_costs_no_new_pull_request(on_gitea):
    it = on_gitea()
    it.upgrade()
    it.project.commit({"README.md": "Hello\n"})
    it.pipeline()
    it.look_until(have_ended)
    assert Delivery.objects.get().pull_state == "merged"


@pytest.mark.parametrize("is_harmful", [False, True])
def test_a_commit_to_what_it_reads_sends_it_through_the_gate_again(on_gitea, is_harmful):
    it = on_gitea()
    campaign = it.upgrade()
    first = latest()
    it.pipeline()
    it.project.commit({"envs/dev/more.tf": "# more\n"})
    it.results = {"dev": destructive()} if is_harmful else {}
    # The merge's turn comes before Lockstep has looked at the branch.
    deliveries.watch(it.repository)
    it.work()
    assert latest().merge_obstacle == "main has moved, and Lockstep reads that change first."

    it.look_until(lambda: it.project.pull(first.number)["state"] == "closed")
    assert (it.status(first.commit)[0], it.pins()) == ("failure", {"dev": TAGS[0]})
    if is_harmful:
        assert (it.project.pulls(), it.situation(campaign).step) == ([], "mend")
    else:
        it.pipeline()
        it.look_until(have_ended)
        assert [each.pull_state for each in Delivery.objects.all()] == ["closed", "merged"]


@pytest.mark.parametrize("rule", ["up to date", "fast-forward"])
def test_a_forge_that_wants_it_up_to_date_gets_a_new_one_on_the_same_approval(on_gitea, approver, rule):
    it = on_gitea(["dev", "prod"])
    if rule == "up to date":
        it.project.call("PATCH", "branch_protections/main", {"block_on_outdated_branch": True})
    else:
        it.project.configure(allow_fast_forward_only_merge=True, default_merge_style="fast-forward-only")
    campaign = it.upgrade()
    approve(campaign, "prod", approver)
    it.look_until(lambda: it.pipeline() or have_ended())
    assert set(it.pins().values()) == {TAGS[1]}
    assert [each.pull_state for each in Delivery.objects.all()] == ["merged", "closed", "merged"]


def test_a_review_that_the_forge_requires_is_waited_for(on_gitea):
    it = on_gitea()
    it.project.call("PATCH", "branch_protections/main", {"required_approvals": 1})
    campaign = it.upgrade()
    it.pipeline()
    it.look_until(lambda: it.events(campaign, "pull_request.not_merged"))
    assert "approvals" in latest().merge_obstacle
    it.project.call("POST", f"pulls/{latest().number}/reviews", {"event": "APPROVED"})
    it.look_until(have_ended)
    assert Delivery.objects.count() == 1


def test_a_merge_by_a_person_is_not_put_down_to_the_policy(on_gitea):
    it = on_gitea()
    campaign = it.upgrade()
    it.project.merge(latest().number)
    it.look_until(have_ended)
    [row], [event] = changes.of_campaign(campaign), it.events(campaign, "pull_request.merged")
    assert (row.merged_by, row.merge_asked_at) == (it.project.owner.name, None)
    assert "asked_by_policy_at" not in event.data


class Killed(BaseException):
    pass


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_worker_that_dies_at_the_merge_leaves_one_merge_on_record(on_gitea, monkeypatch, moment):
    it, merge = on_gitea(), Gitea.merge
    campaign = it.upgrade()
    it.pipeline()

    def die(*arguments):
        if moment == "after":
            merge(*arguments)
        raise Killed

    with monkeypatch.context() as patched:
        patched.setattr(Gitea, "merge", die)
        with pytest.raises(Killed):
            it.look_until(have_ended)
    Job.objects.all().delete()  # worse than a lease that runs out: the next look must do by itself
    it.look_until(have_ended)
    [event] = it.events(campaign, "pull_request.merged")
    assert (event.data["merged_by"], event.data["checks"]) == (it.project.lockstep.name, ["ci"])


def test_two_campaigns_in_one_root_are_not_merged_without_a_plan_of_both(on_gitea, admin):
    it = on_gitea()
    other = it.box.release("other", TAGS[0], {"main.tf": ""})
    it.box.release("other", TAGS[1], {"main.tf": "# new\n"})
    it.project.commit({"envs/dev/other.tf": f'module "other" {{\n  source = "{other}?ref={TAGS[0]}"\n}}\n'})
    it.notice_branches()
    it.upgrade()
    upgrades = upgrades_from_options(modules=[f"{other}={TAGS[1]}"])
    campaigns.create(it.repository, upgrades, [it.environment("dev").pk], by=admin)
    it.look_until(lambda: it.pipeline() or have_ended())
    assert sorted(each.pull_state for each in Delivery.objects.all()) == ["closed", "merged", "merged"]
    assert latest().patch.base_commit == latest().merge_base
