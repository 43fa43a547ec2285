"""Whole campaigns, on real git and a real engine."""

import pytest

from campaigns.models import Campaign, Delivery, Run
from campaigns.workflow import campaigns, runs
from runners.source.upgrades import upgrades_from_options
from tests.support.staged import approve, gate_of, promote

STEADY = 'resource "terraform_data" "steady" {}\n'
ALWAYS_REPLACED = 'resource "terraform_data" "noisy" {\n  triggers_replace = timestamp()\n}\n'


@pytest.fixture
def source(sandbox):
    return {sandbox.release("app", f"v1.{minor}.0", {"main.tf": f"# {minor}\n{STEADY}"}) for minor in range(3)}.pop()


def call(source):
    return f'module "app" {{\n  source = "{source}"\n}}\n'


def start(inline, source, roots, **settings):
    for name, extra in roots.items():
        inline.box.root_module(f"envs/{name}", extra)
    inline.box.commit()
    inline.box.publish()
    inline.add_repository(**settings)
    return inline.start(modules=[f"{source}=v1.1.0"])


def push(inline, files):
    inline.box.write(files)
    inline.box.commit()
    inline.box.git("push", "-q", "origin", "main")
    inline.notice_branches()


def squash(inline, delivery, files=None):
    inline.box.git("fetch", "-q", "origin")
    inline.box.git("merge", "-q", "--squash", f"origin/{delivery.ref}")
    push(inline, files or {})


def rollout(campaign, name):
    return campaign.rollouts.get(environment__name=f"envs/{name}")


def test_a_campaign_on_a_busy_branch(inline, source, admin, approver, client):
    pinned = call(f"{source}?ref=v1.0.0")
    campaign = start(inline, source, {"dev": pinned + ALWAYS_REPLACED, "prod": pinned})
    promote(campaign, "dev", admin)
    inline.work()
    approve(campaign, "prod", approver)

    campaigns.retarget(campaign, upgrades_from_options(modules=[f"{source}=v1.2.0"]), by=admin)
    inline.work()
    assert campaign.stages.get(status="open").name == "dev"
    assert Delivery.objects.get().status == "withdrawn"
    dev = promote(campaign, "dev", admin).deliveries.get()
    inline.work()
    assert not gate_of(campaign, "prod").decisions
    approve(campaign, "prod", approver)
    planned = rollout(campaign, "prod").run

    push(inline, {"README.md": "Unrelated\n"})
    squash(inline, dev)
    assert campaign.revisions.count() == 4
    assert (rollout(campaign, "prod").run, gate_of(campaign, "prod").is_open) == (planned, True)
    merged = rollout(campaign, "dev")
    assert [finding.address for finding in merged.passage.run.result().preexisting] == ["terraform_data.noisy"]
    assert (bool(merged.passage.confirmed_at), merged.passage.merged_differs, merged.passage.serial_moved) == (
        True,
        False,
        False,
    )

    prod = promote(campaign, "prod", admin).deliveries.get()
    inline.work()
    squash(inline, prod, {"envs/prod/extra.tf": STEADY})
    client.force_login(admin)
    assert "What was merged is not what was tested" in client.get(campaign.get_absolute_url()).text
    assert rollout(campaign, "prod").passage.confirmed_at is None
    inline.box.terraform("envs/prod", "init")
    inline.box.terraform("envs/prod", "apply", "-auto-approve")
    runs.plan_again(campaign, {rollout(campaign, "prod").pk}, by=admin)
    inline.work()
    assert (Campaign.objects.get().status, rollout(campaign, "prod").passage.serial_moved) == ("complete", True)


def test_environments_that_share_a_local_module_are_delivered_together(inline, source, admin, approver):
    inline.box.write({"modules/shared/main.tf": call(f"{source}?ref=v1.0.0")})
    campaign = start(inline, source, dict.fromkeys(["dev", "prod"], call("../../modules/shared")))
    promote(campaign, "dev", admin)
    inline.work()
    assert "lockstep" not in inline.box.git("ls-remote", "origin")
    assert sorted(map(str, gate_of(campaign, "prod").tested)) == ["envs/dev", "envs/prod"]
    approve(campaign, "prod", approver)
    delivery = promote(campaign, "prod", admin).deliveries.get()
    inline.work()
    assert delivery.paths == ["modules/shared/main.tf"]
    inline.box.git("pull", "-q", "--no-rebase", "--no-ff", "--no-edit", "origin", delivery.ref)
    push(inline, {})
    assert Campaign.objects.get().status == "complete"


@pytest.mark.slow
def test_two_quick_direct_pushes_both_land_and_can_be_reversed(inline, source, admin):
    roots = dict.fromkeys(["dev", "preview", "prod"], call(f"{source}?ref=v1.0.0"))
    campaign = start(inline, source, roots, delivery_mode="push")
    runs.plan_all_stages(campaign, by=admin)
    inline.work()
    promote(campaign, "dev", admin)
    promote(campaign, "preview", admin)
    inline.box.write({"README.md": "Unrelated\n"})
    inline.box.commit("Theirs")
    inline.box.git("push", "-q", "origin", "main")
    inline.work()
    inline.box.git("pull", "-q", "origin", "main")
    subjects = [line.partition(":")[0] for line in inline.box.git("log", "-3", "--format=%s").splitlines()]
    assert subjects == ["Upgrade preview", "Upgrade dev", "Theirs"]
    assert inline.box.git("grep", "-l", "v1.1.0").split() == ["envs/dev/main.tf", "envs/preview/main.tf"]
    assert Run.objects.filter(confirms=False).count() == 3
    assert campaign.rollouts.filter(state="confirmed").count() == 2

    campaigns.abandon(campaign, "No", by=admin)
    reverse = campaigns.reverse(campaign, rollout(campaign, "dev").pk, by=admin)
    inline.work()
    promote(reverse, "dev", admin)
    inline.work()
    inline.box.git("pull", "-q", "origin", "main")
    assert inline.box.git("grep", "-l", "v1.1.0").split() == ["envs/preview/main.tf"]
