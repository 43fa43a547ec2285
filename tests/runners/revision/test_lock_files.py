import re
import shutil
from dataclasses import replace

import pytest
from msgspec import structs

from runners import revision
from runners.errors import RunnerError
from runners.names import LOCK_FILE
from runners.source import lockfile
from tests.support.engines import TOFU, engine_binary
from tests.support.runs import DATA, NULL, PET, RANDOM, call, contents, revision_spec
from tests.support.sandbox import required_providers
from tests.support.upgrading import checked

LOCK = LOCK_FILE


def versions(text):
    return {release.source.partition("/")[2]: release.version for release in lockfile.releases(text.encode())}


def as_the_engine_writes_it(box, patch, *command):
    """Deliver the patch, and let the engine write the root's lock file afresh for the same versions."""
    box.write(contents(patch))
    stubs = (f'provider "{r.source}" {{ version = "{r.version}" }}\n' for r in lockfile.releases(read(box).encode()))
    box.write({LOCK: "".join(stubs)})
    box.terraform(".", *(command or ["init"]))
    return read(box)


def read(box):
    return (box.repo / LOCK).read_text()


def test_only_the_targets_block_moves_and_it_keeps_both_platforms(box):
    box.offer(RANDOM, "3.6.3", "3.9.0")
    box.offer(NULL, "3.1.0", "3.3.0")
    box.pack("darwin_arm64")
    box.write({"versions.tf": required_providers({RANDOM: "3.6.3", NULL: "~> 3.1"})})
    box.write({LOCK: f'provider "registry.terraform.io/{NULL}" {{ version = "3.1.0" }}\n'})
    lock = ("providers", "lock", f"-fs-mirror={box.mirror}", f"-platform={box.platform}", "-platform=darwin_arm64")
    box.terraform(".", *lock)
    before = read(box)
    patch = revision.build(revision_spec(box, ".", providers=[f"{RANDOM}=3.9.0"]), box.host)
    after = contents(patch)[LOCK]
    assert versions(after) == {NULL: "3.1.0", RANDOM: "3.9.0"}
    assert after.split(RANDOM)[0] == before.split(RANDOM)[0]
    assert after.split(RANDOM)[1].count("h1:") == 2
    assert after == as_the_engine_writes_it(box, patch, *lock)


def test_the_spec_names_the_platforms_and_the_builders_environment_does_not(box, monkeypatch):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.pack("darwin_arm64", "windows_amd64")
    box.root_module(".", "", providers={NULL: "3.1.0"}, apply=False)
    box.commit()
    monkeypatch.setenv("LOCKSTEP_PLATFORMS", "darwin_arm64,windows_amd64")
    spec = revision_spec(box, ".", providers=[f"{NULL}=3.3.0"])
    assert contents(revision.build(spec, box.host))[LOCK].count("h1:") == 1
    named = structs.replace(spec, platforms=("windows_amd64",))
    assert contents(revision.build(named, box.host))[LOCK].count("h1:") == 2


def test_the_constraints_line_is_the_engines_own(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    spellings = ["!=3.2,<4", "~> 3", "~>3.3", "~> 3.3.0", "<= 3.3", "=3.3.0", ">= 3.3", ">3", ">= 3.0.0", "<= 4, != 4"]
    box.root_module(".", "", providers={NULL: ">=3"}, locked={NULL: "3.1.0"}, apply=False)
    box.write({f"m{n}/main.tf": required_providers({NULL: text}) for n, text in enumerate(spellings)})
    box.write({"main.tf": "".join(call(f"./m{n}", f"m{n}") for n in range(len(spellings)))})
    patch = revision.build(revision_spec(box, ".", providers=[f"{NULL}=3.3.0"]), box.host)
    assert contents(patch)[LOCK] == as_the_engine_writes_it(box, patch)


def test_a_release_is_fetched_once_for_all_environments_and_a_broken_one_stops_no_other(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.root_module("a", "", providers={NULL: "3.1.0"}, apply=False)
    for name in "b", "broken":
        shutil.copytree(box.repo / "a", box.repo / name)
    box.write({f"broken/{LOCK}": "<<<<<<< HEAD\n"})
    log = []
    spec = revision_spec(box, "broken", "gone", "../out", "a", "b", providers=[f"{NULL}=3.3.0"])
    patch = revision.build(spec, replace(box.host, progress=log.append))
    assert [bool(each.error) for each in patch.footprints] == [True, True, True, False, False]
    assert all(each.affected for each in patch.footprints)
    assert f"broken/{LOCK}:1" in patch.footprints[0].error
    assert contents(patch)[f"a/{LOCK}"] == contents(patch)[f"b/{LOCK}"]
    assert [line for line in log if line.startswith("Running")] == ["Running terraform init"] * 2  # old and new


def test_init_upgrade_holds_later_revisions_to_what_the_first_resolved(box):
    box.offer(NULL, "3.1.0")
    box.offer(RANDOM, "3.1.0", "3.6.3")
    providers = {RANDOM: "~> 3.0", NULL: "~> 3.0"}
    box.root_module(".", PET, providers=providers, locked={RANDOM: "3.1.0"}, apply=False)
    spec = revision_spec(box, ".", init_upgrade=True)
    first = revision.build(spec, box.host)
    assert versions(contents(first)[LOCK]) == {RANDOM: "3.6.3", NULL: "3.1.0"}
    box.offer(RANDOM, "3.9.0")
    box.offer(NULL, "3.3.0")
    later = revision.build(structs.replace(spec, resolution=first.resolution), box.host)
    assert later == structs.replace(first, offers={})  # it asked no registry what there is
    assert versions(contents(revision.build(spec, box.host))[LOCK]) == {RANDOM: "3.9.0", NULL: "3.3.0"}


def test_an_ignored_lock_file_is_never_changed_and_both_sides_get_one_version(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.offer(RANDOM, "3.6.3", "3.9.0")
    box.write({".gitignore": LOCK, LOCK: "# only on this laptop\n"})
    box.write({"versions.tf": required_providers({RANDOM: "3.6.3", NULL: "~> 3.0"})})
    patch = revision.build(revision_spec(box, ".", providers=[f"{RANDOM}=3.9.0"]), box.host)
    (footprint,) = patch.footprints
    assert list(contents(patch)) == ["versions.tf"]
    assert [each.version for each in footprint.base.providers] == ["3.6.3", "3.3.0"]
    assert [each.version for each in footprint.upgraded.providers] == ["3.9.0", "3.3.0"]


def test_a_module_release_adds_one_provider_and_drops_another(box):
    box.offer(NULL, "3.1.0")
    box.offer(RANDOM, "3.6.3", "3.9.0")
    source = box.release("app", "v1.0.0", {"main.tf": 'resource "null_resource" "old" {}'})
    box.release("app", "v2.0.0", {"main.tf": call("./inner"), "inner/main.tf": required_providers({RANDOM: "< 3.7"})})
    box.root_module(".", call(f"{source}?ref=v1.0.0"), apply=False)
    patch = revision.build(revision_spec(box, ".", modules=[f"{source}=v2.0.0"]), box.host)
    assert versions(contents(patch)[LOCK]) == {RANDOM: "3.6.3"}
    assert contents(patch)[LOCK] == as_the_engine_writes_it(box, patch)


def test_a_switch_to_opentofu_rewrites_the_lock_at_the_same_versions(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.root_module(".", "", providers={NULL: "~> 3.0"}, locked={NULL: "3.1.0"}, apply=False)
    engine_binary(TOFU)
    patch = revision.build(revision_spec(box, ".", engine=str(TOFU)), box.host)
    assert versions(contents(patch)[LOCK]) == {NULL: "3.1.0"}
    box.engine = TOFU
    assert contents(patch)[LOCK] == as_the_engine_writes_it(box, patch)


def test_a_lock_above_the_target_moves_only_in_a_downgrade(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.root_module(".", "", providers={NULL: "~> 3.0"}, apply=False)
    patch = revision.build(revision_spec(box, ".", providers=[f"{NULL}=3.1.0"]), box.host)
    assert patch.changes == ()
    assert "locked at 3.3.0, above 3.1.0" in patch.notes[0]
    patch = revision.build(revision_spec(box, ".", providers=[f"{NULL}=3.1.0"], downgrade=True), box.host)
    assert versions(contents(patch)[LOCK]) == {NULL: "3.1.0"}


def test_a_linked_lock_file_is_changed_at_its_target_and_couples_its_readers(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.root_module("a", "", providers={NULL: "~> 3.0"}, locked={NULL: "3.1.0"}, apply=False)
    box.write({"b/versions.tf": required_providers({NULL: "~> 3.0"})})
    (box.repo / "b" / LOCK).symlink_to(f"../a/{LOCK}")
    patch = revision.build(revision_spec(box, "b", "a", providers=[f"{NULL}=3.3.0"]), box.host)
    assert [each.files for each in patch.footprints] == [(f"a/{LOCK}",)] * 2


def test_a_version_that_does_not_exist_is_named_with_those_that_do(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.write({"versions.tf": required_providers({NULL: "3.1.0"})})
    with pytest.raises(RunnerError, match=r"no version 9\.9\.9\. The newest on offer are 3\.3\.0, 3\.1\.0"):
        revision.build(revision_spec(box, ".", providers=[f"{NULL}=9.9.9"]), box.host)


def test_a_lock_for_another_platform_keeps_it_and_losing_it_blocks(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.pack("darwin_arm64", "linux_s390x")
    box.root_module(".", DATA, providers={NULL: "3.1.0"})
    (box.repo / LOCK).unlink()
    lock = ("providers", "lock", f"-fs-mirror={box.mirror}", "-platform=linux_s390x")
    box.terraform(".", *lock)
    patch = revision.build(revision_spec(box, ".", providers=[f"{NULL}=3.3.0"]), box.host)
    kept = contents(patch)[LOCK]
    assert not patch.footprints[0].lost_hashes

    (package,) = box.mirror.glob("**/*3.3.0_linux_s390x.zip")
    package.rename(box.root / "package.zip")
    shutil.rmtree(box.home)
    result = checked(box, providers=[f"{NULL}=3.3.0"])
    assert [(hazard.kind, hazard.blocks) for hazard in result.hazards] == [("hashes_lost", True)], result.error
    assert "linux_s390x" in result.hazards[0].message

    (box.root / "package.zip").rename(package)
    (theirs,) = re.findall("h1:.*", as_the_engine_writes_it(box, patch, *lock))
    assert theirs in kept


def test_losing_the_zh_lines_blocks(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.root_module(".", DATA, providers={NULL: "3.1.0"})
    box.write({LOCK: read(box).replace("  ]", f'    "zh:{"0" * 64}",\n  ]')})
    box.commit()
    result = checked(box, providers=[f"{NULL}=3.3.0"])
    assert (result.verdict, result.passes) == ("no_changes", False)
    assert "zh:" in result.hazards[0].message


def test_a_platform_that_a_fix_drops_is_lost_whatever_else_is_named(box):
    box.offer(NULL, "3.1.0", "3.3.0")
    box.pack("darwin_arm64")
    box.root_module(".", "", providers={NULL: "3.1.0"}, apply=False)
    box.terraform(".", "providers", "lock", f"-fs-mirror={box.mirror}", "-platform=darwin_arm64")
    spec = revision_spec(box, ".", providers=[f"{NULL}=3.3.0"])
    box.git("checkout", "-qb", "fix")
    box.write({"versions.tf": required_providers({NULL: "3.3.0"})})
    box.terraform(".", "init", "-upgrade")
    (lost,) = revision.build(structs.replace(spec, fixes=(box.commit(),)), box.host).footprints[0].lost_hashes
    assert "darwin_arm64" in lost

    for package in box.mirror.glob("**/*darwin_arm64.zip"):
        package.rename(str(package).replace("darwin", "freebsd") if "3.3.0" in package.name else box.root / "gone")
    (lost,) = revision.build(structs.replace(spec, platforms=("freebsd_arm64",)), box.host).footprints[0].lost_hashes
    assert "1 platform for which no package" in lost
