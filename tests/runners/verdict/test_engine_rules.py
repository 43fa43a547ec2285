"""Each rule of subtraction, classification and hazards, on real engines."""

import pytest

from runners.run.verification import moves, parts
from runners.source.upgrades import upgrades_from_options
from tests.support.engines import TERRAFORM, TOFU, engine_binary
from tests.support.upgrading import checked, data, named, plans_in, released

ENGINES = [TERRAFORM, pytest.param(TOFU, marks=pytest.mark.slow)]
on_both_engines = pytest.mark.parametrize("box", ENGINES, ids=str, indirect=True)
ALWAYS = "triggers_replace = timestamp()"


def stamped(expression):
    return f'input = "${{{expression}}} ${{timestamp()}}"'


def provisioner(command):
    return f'provisioner "local-exec" {{\n command = "{command}"\n}}'


def failing_check(name, condition):
    return f'check "{name}" {{\n assert {{\n condition = {condition}\n error_message = "Too short."\n}}\n}}\n'


def noisy_module(new):
    """Every resource changes in every plan. In the new release, those named `via_*` carry a real change too."""
    word = "public" if new else "private"
    source = [
        f'locals {{\n word = "{word}"\n fixed = "same"\n}}\n',
        f'variable "defaulted" {{\n default = "{word}"\n}}\n',
        f'variable "passed" {{\n default = "{word}"\n}}\n',
        f'variable "marked" {{\n default = "not-a-real-one"\n sensitive = {str(not new).lower()}\n}}\n',
        f'output "word" {{\n value = "{word}"\n}}\n',
        'data "local_file" "acl" {\n filename = "${path.module}/word.txt"\n}\n',
        'data "local_file" "fixed" {\n filename = "${path.module}/fixed.txt"\n}\n',
        data("via_value", f'input = {{ at = timestamp(), origin = "{word}" }}'),
        data("via_action", "input = timestamp()", *(['triggers_replace = "x"'] if new else [])),
        data("via_local", stamped("local.word")),
        data("via_default", stamped("var.defaulted")),
        data("via_file", stamped('file("${path.module}/word.txt")')),
        data("via_data", stamped("data.local_file.acl.content")),
        data("via_clock", 'input = "${local.word} ${plantimestamp()}"', ALWAYS),
        data("via_mark", "input = [var.marked, timestamp()]"),
        data("via_command", ALWAYS, provisioner("echo ${local.word}")),
        data("via_script", ALWAYS, provisioner("sh ${path.module}/run.sh")),
        data("always", ALWAYS, "input = local.fixed", "# A new comment." if new else ""),
        data("argument", stamped("var.passed")),
        data("same_file", stamped('file("${path.module}/fixed.txt")')),
        data("same_data", stamped("data.local_file.fixed.content")),
        data("follower", stamped("terraform_data.via_local.output")),
        data("settles", "input = timestamp()", *(["lifecycle {\n ignore_changes = [input]\n}"] if new else [])),
        data("renamed" if new else "named", stamped("local.fixed")),
        "moved {\n from = terraform_data.named\n to = terraform_data.renamed\n}\n" if new else "",
        failing_check("broken", 'local.fixed == ""'),
        failing_check("breaks", 'local.word == "private"'),
    ]
    in_json = '{"resource": {"terraform_data": {"via_json": {"input": "${local.word} ${timestamp()}"}}}}'
    return {
        "main.tf": "".join(source),
        "more.tf.json": in_json,
        "word.txt": word,
        "fixed.txt": "",
        "run.sh": f"#{word}",
    }


@on_both_engines
def test_real_changes_are_told_from_the_noise_that_they_ride_on(box):
    box.offer("hashicorp/local", "2.9.0")
    root = data("via_output", stamped("module.app.word")) + 'output "now" {\n value = timestamp()\n}\n'
    root += 'output "via_word" {\n value = "${module.app.word} ${timestamp()}"\n}\n'
    modules = released(box, noisy_module(False), noisy_module(True), root, arguments='passed = "x"')
    result = checked(box, modules=modules)
    updated = ["value", "local", "default", "file", "data", "mark", "json", "output"]
    assert named(result.caused) == {
        *(("update", f"via_{name}") for name in updated),
        *(("replace", f"via_{name}") for name in ("action", "clock", "command", "script")),
        *[("output", "via_word"), ("check", "breaks"), ("move", "renamed")],
    }
    assert named(result.preexisting) == {
        *(("update", name) for name in ("argument", "same_file", "same_data", "follower", "renamed")),
        *[("replace", "always"), ("output", "now"), ("check", "broken")],
    }
    assert named(result.resolved) == {("update", "settles")}
    assert (result.verdict, result.passes) == ("destructive", False)
    reasons = {finding.address.rpartition(".")[2]: finding.reason for finding in result.caused}
    assert "local.word in module.app changes" in reasons["via_local"]
    assert "the file run.sh changes" in reasons["via_script"]
    assert not any("cannot prove" in reason for reason in reasons.values())


@on_both_engines
def test_entries_that_touch_only_the_state(box):
    box.offer("hashicorp/random", "3.9.0")
    marked = 'variable "v" {{\n default = "not-a-real-one"\n sensitive = {}\n}}\n'.format
    shared = 'resource "random_pet" "marks" {\n keepers = { v = var.v }\n}\n'
    old = shared + marked("true") + data("legacy") + 'output "o" {\n value = 1\n}\n'
    new = shared + marked("false") + 'resource "random_uuid" "tenant" {}\noutput "o" {\n value = 2\n}\n'
    new += "removed {\n from = terraform_data.legacy\n lifecycle {\n destroy = false\n}\n}\n"
    modules = released(box, old, new, 'output "o" {\n value = module.app.o\n}\n')
    box.git("switch", "-qc", "fix")
    box.write(
        {"i.tf": 'import {\n to = module.app.random_uuid.tenant\n id = "11111111-2222-4333-8444-555555555555"\n}'}
    )
    box.commit()
    box.git("switch", "-q", "main")
    result = checked(box, modules=modules, fixes=("fix",))
    assert named(result.caused) == {("update", "marks"), ("forget", "legacy"), ("import", "tenant"), ("output", "o")}
    assert (result.verdict, result.passes) == ("state_only", False)


def test_moves_alone_pass(box):
    moved = "moved {\n from = terraform_data.old\n to = terraform_data.new\n}\n"
    result = checked(box, modules=released(box, data("old", "count = 2"), data("new", "count = 2") + moved))
    assert (result.summary, result.verdict, result.passes) == ("Moves 2 resources", "state_only", True)
    assert result.caused[0].previous_address == "module.app.terraform_data.old[0]"


def test_new_deferred_read_is_a_change(box):
    box.offer("hashicorp/local", "2.9.0")
    read = 'data "local_file" "late" {\n filename = terraform_data.always.id\n}\n'
    modules = released(box, data("always", ALWAYS), data("always", ALWAYS) + read)
    result = checked(box, modules=modules)
    assert (result.verdict, named(result.caused)) == ("changes", {("read", "late")})


def random_root(box, main, old):
    box.offer("hashicorp/random", old, "3.9.0")
    box.root_module(".", main, providers={"hashicorp/random": old})
    box.commit()
    return ["hashicorp/random=3.9.0"]


def merge(box, old):
    box.write({"versions.tf": (box.repo / "versions.tf").read_text().replace(old, "3.9.0")})
    box.terraform(".", "init", "-upgrade")
    box.commit()


@on_both_engines
def test_clean_upgrade_costs_one_plan(box):
    log = []
    providers = random_root(box, 'resource "random_pet" "name" {}', "3.6.3")
    result = checked(box, providers=providers, progress=log.append)
    assert (result.verdict, result.passes, result.hazards, result.summary) == ("no_changes", True, (), "No changes")
    assert plans_in(log) == ["upgraded"]


def test_volatile_values_are_preexisting_and_keep_their_fingerprints_after_the_merge(box):
    main = 'resource "random_pet" "name" {}\n' + data("nonce", "input = uuid()") + data("always", ALWAYS)
    main += data("clock", "input = plantimestamp()", ALWAYS) + data("place", "input = path.cwd")
    providers, log = random_root(box, main, "3.6.3"), []

    def progress(line):
        log.append(line)
        if line.startswith("Planning the base"):
            box.host.cancel.wait(1)  # the clock counts whole seconds

    result = checked(box, providers=providers, progress=progress)
    assert (result.verdict, result.summary) == ("preexisting_only", "Causes no changes; 4 changes were there before")
    assert plans_in(log) == ["upgraded", "base", "upgraded", "base"]
    merge(box, "3.6.3")
    merged = checked(box, providers=providers)
    assert (merged.verdict, merged.preexisting) == ("destructive", ())
    assert [f.fingerprint for f in merged.caused] == [f.fingerprint for f in result.preexisting]


def test_nothing_is_subtracted_if_one_of_two_calls_is_merged(box):
    for tag, trigger in ("v1.0.0", 'var.legacy ? "old" : "new"'), ("v2.0.0", '"new"'):
        main = 'variable "legacy" {}\n' + data("volume", f"triggers_replace = {trigger}")
        source = box.release("app", tag, {"main.tf": main})
    call = f'module "{{}}" {{{{\n source = "{source}?ref={{}}"\n legacy = {{}}\n}}}}\n'.format
    box.root_module(".", call("old", "v1.0.0", "true") + call("new", "v1.0.0", "false"))
    box.write({"main.tf": call("old", "v2.0.0", "true") + call("new", "v1.0.0", "false")})
    box.commit()
    result = checked(box, modules=[f"{source}=v2.0.0"])
    assert (result.verdict, [f.address for f in result.caused]) == ("destructive", ["module.old.terraform_data.volume"])
    assert "v2.0.0 in module.old. So nothing is subtracted" in result.notes[0]
    assert "For a real base" in result.notes[0]


def test_nothing_is_subtracted_if_a_provider_with_no_lock_resolves_to_its_target(box):
    box.offer("hashicorp/random", "3.9.0")
    box.write({".gitignore": ".terraform*\n"})
    source = data("always", ALWAYS) + 'resource "random_pet" "name" {}\n'
    modules = released(box, source, source + "# Only a comment.\n", providers={"hashicorp/random": ">= 3.4"})
    result = checked(box, modules=modules, providers=["hashicorp/random=3.9.0"])
    assert named(result.caused) == {("replace", "always")}
    assert result.notes[0].startswith("Part of the upgrade is in the base already: hashicorp/random 3.9.0.")


def test_generated_file_that_the_upgrade_drops_is_deleted(box):
    box.offer("hashicorp/local", "2.9.0")
    file = 'resource "local_file" "config" {\n filename = ".terraform/client.conf"\n content = "x"\n}\n'
    result = checked(box, modules=released(box, data("x") + file, data("x"), providers={"hashicorp/local": "2.9.0"}))
    assert (result.verdict, named(result.caused)) == ("destructive", {("delete", "config")})


@on_both_engines
def test_empty_plan_warns_of_dropped_guards_and_of_the_engines_new_warnings(box):
    def warns(name):
        return data(name, 'lifecycle {\n ignore_changes = ["input"]\n}')

    guarded = data("db", "lifecycle {\n prevent_destroy = true\n create_before_destroy = true\n}")
    purging = data("db", 'provisioner "local-exec" {\n when = destroy\n command = "true"\n}')
    same = data("same", "lifecycle {\n prevent_destroy = true\n}") + warns("before")
    redundant = data("quiet", "lifecycle {\n ignore_changes = [id]\n}")
    result = checked(box, modules=released(box, guarded + same + data("quiet"), purging + same + redundant))
    assert (result.verdict, result.passes) == ("no_changes", True)
    assert [(h.kind, h.addresses) for h in result.hazards] == [("guard_removed", ("module.app.terraform_data.db",))] * 3
    (warning,) = result.notes
    assert warning.startswith("With the upgrade, the engine warns: Redundant ignore_changes element")


def test_state_with_only_outputs_is_judged_unless_the_root_has_resources_to_create(box):
    output = 'output "o" {\n value = 1\n}\n'
    modules = released(box, output, output + "# Only a comment.\n", 'output "o" {\n value = module.app.o\n}\n')
    assert checked(box, modules=modules).verdict == "no_changes"
    box.write({"more.tf": data("x")})
    box.commit()
    assert "holds no managed resource" in checked(box, modules=modules).error


def test_parts_of_an_upgrade_are_the_places_at_its_target():
    upgrades = upgrades_from_options(["hashicorp/tls=4.2.0"], ["github.com/a/b=2.0.0"], engine="tofu@1.11.5")
    package = upgrades[1].source
    calls = [(package, "new", "v2.0.0"), (package, "old", "v1.0.0"), (package, "floating", "main")]
    versions = [("hashicorp/tls", "4.2.0"), ("hashicorp/null", "4.2.0"), *calls]
    reached = {"hashicorp/tls 4.2.0", f"{package} v2.0.0 in module.new", f"{package} main in module.floating"}
    assert parts(upgrades, TERRAFORM, versions, ()) == reached


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ([("hashicorp/tls", "4.2.0"), ("app", "renamed", "v1"), ("hashicorp/null", "3.3.0")], False),
        ([("hashicorp/tls", "4.2.0"), ("app", "a", "v2")], True),
        ([("hashicorp/tls", "4.3.0"), ("app", "a", "v1")], True),
        ([("app", "a", "v1")], True),
    ],
)
def test_fix_on_a_merged_upgrade_makes_the_sides_differ_only_if_a_release_moves(after, expected):
    before = [("hashicorp/tls", "4.2.0"), ("app", "a", "v1")]
    assert moves(upgrades_from_options(["hashicorp/tls=4.2.0"]), before, after) is expected


def test_create_that_gains_attributes_is_preexisting(box):
    box.offer("hashicorp/local", "2.2.3", "2.9.0")
    box.write({".gitignore": ".terraform/\nout/\n"})
    main = 'resource "local_file" "hosts" {\n filename = "${path.module}/out/hosts"\n content = "web"\n}'
    box.root_module(".", main, providers={"hashicorp/local": "2.2.3"})
    box.commit()
    result = checked(box, providers=["hashicorp/local=2.9.0"])
    assert (result.verdict, named(result.preexisting)) == ("preexisting_only", {("create", "hosts")})


@on_both_engines
def test_rewritten_value_blocks_an_empty_plan_even_after_the_merge(box):
    main = 'resource "random_password" "db" {\n length = 20\n override_special = "_-"\n}'
    providers = random_root(box, main, "3.4.2")
    results = [checked(box, providers=providers) for _ in range(2)]
    merge(box, "3.4.2")
    for result in (*results, checked(box, providers=providers)):
        assert (result.verdict, result.passes) == ("no_changes", False)
        assert [(h.kind, h.blocks) for h in result.hazards] == [("value_rewritten", True), ("one_way_state", False)]
        assert "bcrypt_hash" in result.hazards[0].message
    assert results[0].hazards == results[1].hazards


def test_change_of_engine_warns_and_its_registry_host_means_nothing(box):
    engine_binary(TOFU)
    random_root(box, 'resource "random_pet" "name" {\n keepers = { always = timestamp() }\n}', "3.9.0")
    result = checked(box, engine=str(TOFU))
    assert (result.verdict, result.passes) == ("preexisting_only", True)
    assert [hazard.kind for hazard in result.hazards] == ["engine_change"]


@pytest.mark.parametrize(("target", "passes"), [("3.9.0", True), ("3.6.3", False)])
def test_unpinned_target_blocks_if_the_next_init_takes_another(box, target, passes):
    box.offer("hashicorp/random", "3.4.2", "3.6.3")
    box.write({".gitignore": ".terraform*\n"})
    box.root_module(".", 'resource "random_pet" "name" {}', providers={"hashicorp/random": ">= 3.4"})
    box.commit()
    box.offer("hashicorp/random", "3.9.0")
    result = checked(box, providers=[f"hashicorp/random={target}"])
    assert ([hazard.kind for hazard in result.hazards], result.passes) == (["unpinned"], passes), result.error
    assert f'version = "{target}"' in result.hazards[0].message


@on_both_engines
def test_ephemeral_resource_is_no_entry(box):
    box.offer("hashicorp/random", "3.9.0")
    source = data("x") + 'ephemeral "random_password" "p" {\n length = 8\n}\n'
    result = checked(box, modules=released(box, source, source + "# Only a comment.\n"))
    assert (result.verdict, result.error) == ("no_changes", "")
