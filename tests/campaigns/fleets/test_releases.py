"""A fleet's builds run side by side, and only those that agree on releases and hashes are stored."""

from campaigns.workflow.steps import fleet_releases
from runners.spec import ModuleRelease, ProviderRelease, Resolution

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
