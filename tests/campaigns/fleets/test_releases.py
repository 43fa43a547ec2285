"""A fleet's builds run side by side, and only those that agree on releases and hashes are stored."""

import pytest

from campaigns.models import Run
from campaigns.workflow import campaigns, fleets
from campaigns.workflow.steps import fleet_releases
from campaigns.workflow.steps.fleets import Part
from runners.source.upgrades import upgrades_from_options
from runners.spec import ModuleRelease, ProviderRelease, Resolution
from tests.support.runs import call

SOURCE = "registry.terraform.io/hashicorp/random"


def provider(*hashes):
    return Resolution(providers=(ProviderRelease(SOURCE, "3.9.0", hashes),))


def module(commit):
    return Resolution(modules=(ModuleRelease("git::https://example.test/net.git", "v1.1.0", commit * 40),))


def test_a_build_that_saw_something_else_than_the_first_is_not_taken(staged_fleet):
    first, second = (member.campaign for member in staged_fleet(["dev"], ["dev"], build=False))
    for one, other in (module("a"), module("b")), (provider("h1:a"), provider("h1:b")):
        assert fleet_releases.take(first, one, {})
        assert not fleet_releases.take(second, other, {})
        assert fleet_releases.take(second, one, {})
    assert fleet_releases.take(first, Resolution(), {SOURCE: ("3.9.0",)})
    assert not fleet_releases.take(second, Resolution(), {SOURCE: ("3.9.0", "3.9.1")})


def test_hashes_of_a_further_platform_are_kept_for_the_others(staged_fleet):
    first, second = (member.campaign for member in staged_fleet(["dev"], ["dev"], build=False))
    assert fleet_releases.take(first, provider("h1:a"), {})
    assert fleet_releases.take(second, provider("h1:a", "h1:b"), {})
    assert fleet_releases.shared(first).resolution == provider("h1:a", "h1:b")
    assert not fleet_releases.take(first, provider("h1:a"), {})


@pytest.mark.slow
def test_a_tag_that_moves_between_two_builds_stops_the_second(inline):
    box = inline.box
    for tag in "v1.0.0", "v1.1.0":
        source = box.release("app", tag, {"main.tf": f'# {tag}\nresource "terraform_data" "it" {{}}\n'})
    for name in "one", "two":
        box.root_module(f"../{name}/dev", call(f"{source}?ref=v1.0.0"))
        box.write({".terraform-version": box.engine.version}, box.root / name)
        box.git("init", "-q", cwd=box.root / name)
        box.commit(cwd=box.root / name)
    found = [inline.add_repository(name=name, url=str(box.root / name)) for name in ("one", "two")]
    upgrades = upgrades_from_options(modules=[f"{source}=v1.1.0"])
    fleets.create([Part(each, upgrades, [each.environments.get().pk]) for each in found], by=inline.admin)
    first, second = (each.campaigns.get() for each in found)
    second.jobs.all().delete()
    inline.work()
    assert first.rollouts.get().run.passes

    box.release("app", "v1.1.0", {"main.tf": 'resource "terraform_data" "it" {}\n'})
    campaigns.build_again(second, by=inline.admin)
    inline.work()
    second.refresh_from_db()
    assert "moved" in second.revision_error
    assert not Run.objects.filter(rollout__campaign=second).exists()
