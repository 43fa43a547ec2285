"""Which release a rule takes, and for which environments."""

import pytest

from campaigns.models import Campaign, Environment, Fleet, Job, Repository
from campaigns.rules import patterns
from campaigns.workflow import versions
from runners.errors import RunnerError
from tests.support.rules import AWS, NETWORK, RANDOM


def left_out(title):
    rollouts = Campaign.objects.get(title=title).rollouts.exclude(exclusion="")
    return list(rollouts.values_list("environment__name", flat=True))


@pytest.mark.parametrize(("up_to", "target"), [("patch", "5.0.2"), ("minor", "5.1.0"), ("major", "6.0.0")])
def test_it_takes_the_newest_release_within_its_step(it, up_to, target):
    it.repository("a", {AWS: "5.0.0"})
    it.publish(AWS, "4.9.0", "5.0.0", "5.0.1", "5.0.2", "5.1.0", "6.0.0", "7.0.0-beta1")
    it.rule(AWS, up_to=up_to)
    assert it.evaluate() == [f"a: hashicorp/aws {target}"]


def test_it_says_what_lies_beyond_its_step(it):
    it.repository("a", {AWS: "0.1.0"})
    it.publish(AWS, "0.1.0", "0.2.0")
    it.rule(AWS, up_to="patch")
    assert it.evaluate() == []
    assert it.reasons() == "hashicorp/aws 0.2.0 is more than a patch step from 0.1.0."


def test_a_release_waits_for_its_age_and_a_stream_of_newer_ones_does_not_starve_it(it):
    it.repository("a", {AWS: "5.0.0"})
    it.publish(AWS, "5.0.0", "5.1.0")
    it.rule(AWS, min_age_hours=72)
    it.age(71)
    it.publish(AWS, "5.2.0")
    assert it.evaluate() == []
    assert "5.1.0 is too new until" in it.reasons()
    it.age(1)
    assert it.evaluate() == ["a: hashicorp/aws 5.1.0"]


def test_a_tag_that_was_moved_is_new_again(it):
    it.repository("a", {NETWORK: "v1.0.0"})
    it.publish(NETWORK, "v1.0.0", "v1.1.0", commits={"v1.1.0": "a" * 40})
    it.age(100)
    it.publish(NETWORK, commits={"v1.1.0": "b" * 40})
    it.rule("github.com/acme/network", min_age_hours=72)
    assert it.evaluate() == []
    it.age(72)
    it.publish(NETWORK, commits={"v1.1.0": "b" * 40})
    assert it.evaluate() == [f"a: {NETWORK} v1.1.0"]


@pytest.mark.parametrize(
    ("skip", "target"),
    [("1.2.0", "v1.1.0"), ("v1.2.*", "v1.1.0"), ("*/network=v1.2.0", "v1.1.0"), ("a/b=1.2.0", "v1.2.0")],
)
def test_it_passes_over_what_it_skips(it, skip, target):
    it.repository("a", {NETWORK: "v1.0.0"})
    it.publish(NETWORK, "v1.0.0", "v1.1.0", "v1.2.0")
    it.rule("*", skip=[skip])
    assert it.evaluate() == [f"a: {NETWORK} {target}"]


@pytest.mark.parametrize(
    ("skip", "skipped", "taken"),
    [
        ("5.1", ["5.1.0", "5.1.3", "v5.1"], ["5.10.0", "5.2.0"]),
        ("6", ["6.0.0", "6.2.1"], ["60.0.0"]),
        ("hashicorp/aws@5.1.0", ["5.1.0"], ["5.1.1"]),
        ("1.2.0", ["v1.2", "v1.2.0+acme.1", "v1.2.0-bucket", "vpc-v1.2.0"], ["v1.2.1"]),
        ("vpc-v1.2.0", ["vpc-v1.2.0"], ["dns-v1.2.0"]),
        ("1.2.0-rc1", ["1.2.0-rc1"], ["1.2.0"]),
    ],
)
def test_a_release_is_skipped_however_it_is_written(skip, skipped, taken):
    assert list(filter(patterns.skip(skip).matches, [*skipped, *taken])) == skipped


def test_it_says_when_a_skip_names_another_source(it):
    it.repository("a", {AWS: "5.0.0"})
    it.publish(AWS, "5.0.0")
    it.rule(AWS, skip=["hashicorp/asw=5.1.0"])
    it.evaluate()
    assert it.reasons() == "It skips nothing by hashicorp/asw=5.1.0, which names none of its sources."


def test_no_environment_is_taken_down_or_further_than_the_step(it):
    it.repository("a", {AWS: {"dev": "6.0.0", "prod": "5.0.0"}})
    it.publish(AWS, "5.0.0", "5.1.0", "6.0.0", "6.1.0")
    it.rule(AWS)
    assert it.evaluate() == ["a: hashicorp/aws 5.1.0", "a: hashicorp/aws 6.1.0"]
    assert (left_out("hashicorp/aws 5.1.0"), left_out("hashicorp/aws 6.1.0")) == (["dev"], ["prod"])


def test_a_commit_counts_as_its_tag_and_an_unknown_one_is_left_out(it):
    it.repository("a", {NETWORK: {"dev": "a" * 40, "prod": "f" * 40}})
    it.publish(NETWORK, "v1.0.0", "v1.1.0", commits={"v1.0.0": "a" * 40, "v1.1.0": "b" * 40})
    it.rule("*")
    assert it.evaluate() == [f"a: {NETWORK} v1.1.0"]
    assert left_out(f"{NETWORK} v1.1.0") == ["prod"]
    assert f"leaves out 1 environment whose version of {NETWORK} is not known" in it.reasons()


def test_each_prefix_of_tags_has_its_own_releases(it):
    it.repository("a", {NETWORK: "vpc-v1.0.0"})
    it.publish(NETWORK, "vpc-v1.0.0", "vpc-v1.1.0", "dns-v1.5.0", "v1.9.0")
    it.rule("*")
    assert it.evaluate() == [f"a: {NETWORK} vpc-v1.1.0"]


def test_an_engine_moves_only_by_name(it):
    it.repository("a", {"tofu": ""}, engine="tofu@1.10.0", engine_origin="file")
    it.publish("tofu", "1.10.0", "1.10.1")
    it.rule("*")
    assert it.evaluate() == []
    it.rule("OpenTofu", name="engine")
    it.evaluate()
    assert [(each.source, each.target) for each in Campaign.objects.get().targets()] == [("tofu", "1.10.1")]


def test_it_covers_only_its_repositories_and_those_that_are_behind(it):
    for name, version in ("team-a", "5.0.0"), ("team-b", "5.1.0"), ("team-c", "5.0.0"), ("other", "5.0.0"):
        it.repository(name, {AWS: version})
    it.publish(AWS, "5.0.0", "5.1.0")
    Repository.objects.filter(name="team-c").update(archived_at="2026-01-01T00:00Z")
    it.rule("hashicorp/*", RANDOM, repositories=["Team-*", "taem"])
    assert it.evaluate() == ["team-a: hashicorp/aws 5.1.0"]
    assert "No repository is named taem. No environment that has a stage uses hashicorp/random." in it.reasons()


def test_an_environment_without_a_stage_opens_nothing(it):
    it.repository("a", {AWS: "5.0.0"})
    it.publish(AWS, "5.0.0", "5.1.0")
    Environment.objects.update(stage=None)
    it.rule(AWS)
    assert it.evaluate() == []


def test_the_first_repository_to_see_a_release_waits_for_the_others(it):
    first, second = it.repository("a", {AWS: "5.0.0"}), it.repository("b", {AWS: "5.0.0"})
    it.publish(AWS, "5.0.0")
    it.rule(AWS)
    it.publish(AWS, "5.1.0", only=first)
    assert Job.objects.get(kind="versions").subject_id == second.pk
    assert it.evaluate() == []
    it.publish(AWS, "5.1.0", only=second)
    assert len(it.evaluate()) == Fleet.objects.get().campaigns.count() == 2


def test_a_check_that_is_asked_for_during_another_is_not_lost(it):
    row = it.repository("a", {AWS: "5.0.0"}).available.get()
    versions.request(Repository.objects.all(), by=it.operator)
    Job.objects.update(lease="0" * 32)
    versions.request(Repository.objects.all(), by=it.operator)
    versions.store([versions.Answer(row.pk, {"": ["5.0.0"]})])
    row.refresh_from_db()
    assert row.requested
    assert Job.objects.filter(kind="versions", lease=None).exists()


@pytest.mark.parametrize(
    ("text", "kind", "source"),
    [
        ("aws", "provider", AWS),
        ("registry.terraform.io/HashiCorp/aws", "provider", AWS),
        ("git::https://github.com/acme/network.git", "module", NETWORK),
        ("git@github.com:acme/network.git", "module", NETWORK),
        ("git::https://github.com/acme/*", "module", NETWORK),
        ("github.com/acme/*", "module", NETWORK),
        ("git::file:///srv/network", "module", "git::file:///srv/network"),
        ("terraform-aws-modules/vpc/aws", "module", "terraform-aws-modules/vpc/aws"),
    ],
)
def test_a_source_is_known_in_every_spelling(text, kind, source):
    assert patterns.source_pattern(text).matches(kind, source)
    assert not patterns.source_pattern(text).matches(kind, "example.test/other/network")


@pytest.mark.parametrize("text", ["hashicorp/aws=5.0.0", "https://me:secret@example.test/a.git", "not a source"])
def test_what_is_no_source_is_refused_without_its_secret(text):
    with pytest.raises(RunnerError) as refusal:
        patterns.source_pattern(text)
    assert "secret" not in str(refusal.value)
