"""`lockstep check --base --head`, and `--module SOURCE=REF`, on real engines."""

import json
import shutil

import pytest

from runners.spec import Engine
from tests.support.engines import TERRAFORM, TOFU, engine_binary
from tests.support.heads import BACKEND, blocking, change, check, compared, on_head, propose
from tests.support.hosted_root import HostedRoot
from tests.support.runs import DATA, PET, RANDOM, call
from tests.support.sandbox import Sandbox
from tests.support.terragrunt import NETWORK, Units
from tests.support.upgrading import data

slow = pytest.mark.slow
EXTERNAL = "hashicorp/external"
RENAMED = DATA.replace("marker", "renamed")
MOVED = "moved {\n  from = terraform_data.marker\n  to = terraform_data.renamed\n}\n"

ENCRYPTION = """\
terraform {
  encryption {
    key_provider "pbkdf2" "key" { passphrase = "correct-horse-battery-staple" }
    method "aes_gcm" "new" { keys = key_provider.pbkdf2.key }
    method "unencrypted" "old" {}
    state {
      method = method.aes_gcm.new
      fallback { method = method.unencrypted.old }
    }
  }
}
"""


@pytest.fixture
def source(box):
    """A module whose v1.1.0 changes nothing, and whose v2.0.0 renames a resource."""
    box.release("app", "v1.0.0", {"main.tf": DATA})
    box.release("app", "v1.1.0", {"main.tf": DATA + "# tidied\n"})
    return box.release("app", "v2.0.0", {"main.tf": RENAMED})


def verdicts(found):
    return {name: each["verdict"] for name, each in found.items()}


def test_only_what_the_head_moves_is_planned_and_old_noise_is_not_blamed(box, source):
    box.root_module("dev", call(f"{source}?ref=v1.0.0"))
    change(box, {"dev/later.tf": data("later"), "prod/main.tf": BACKEND + call(f"{source}?ref=v1.0.0")})
    propose(box, {"dev/main.tf": ("v1.0.0", "v1.1.0")})
    status, found = compared(box)
    assert (status, verdicts(found)) == (0, {"dev": "preexisting_only"})
    assert [(each["old"], each["new"]) for each in found["dev"]["moves"]] == [("v1.0.0", "v1.1.0")]


def test_a_head_may_settle_old_noise_but_not_stop_code_that_every_apply_runs(box):
    always = "triggers_replace = timestamp()"
    box.root_module(
        "app", data("noise", always) + data("migrate", always, 'provisioner "local-exec" { command = "true" }')
    )
    propose(box, {"app/main.tf": (always, f"{always}\nlifecycle {{ ignore_changes = all }}")})
    status, found = compared(box)
    assert (status, len(found["app"]["resolved"])) == (2, 2)
    assert "runs code for terraform_data.migrate, and the head's does not" in blocking(found["app"])


def test_a_file_that_only_a_remote_module_reads_is_planned(box):
    source = box.release("app", "v1.0.0", {"main.tf": data("a", 'input = file("${path.root}/../shared/x.json")')})
    change(box, {"shared/x.json": "{}"})
    box.root_module("app", call(f"{source}?ref=v1.0.0"))
    propose(box, {"shared/x.json": "[]"})
    status, found = compared(box)
    assert (status, verdicts(found)) == (2, {"app": "changes"})


def test_a_changed_program_of_a_data_source_does_not_pass_on_plans_that_agree(box):
    box.offer(EXTERNAL, "2.3.5")
    change(box, {"tools/ask.sh": ". ../lib/common.sh\necho {}\n", "lib/common.sh": "true\n"})
    main = DATA + 'data "external" "ask" {\n  program = ["sh", "../tools/ask.sh"]\n}\n'
    box.root_module("app", main, providers={EXTERNAL: "2.3.5"})
    propose(box, {"lib/common.sh": "touch stamp\n"})
    status, found = compared(box)
    assert (status, verdicts(found)) == (2, {"app": "no_changes"})
    assert "data.external.ask (the file lib/common.sh)" in blocking(found["app"])


@slow
@pytest.mark.parametrize("box", [TERRAFORM, TOFU], indirect=True)
def test_a_data_sources_program_counts_with_its_arguments_and_the_files_that_it_leads_to(box):
    box.offer(EXTERNAL, "2.3.5")
    block = 'data "external" "ask" {\n  program = ["sh", "../tools/ask.sh"]\n  query = { a = "1" }\n}\n'
    source = box.release("ask", "v1.0.0", {"main.tf": block.replace("../tools/ask", "../remote"), "x.sh": "true\n"})
    box.release("ask", "v1.1.0", {"main.tf": block.replace("../tools/ask", "../remote"), "x.sh": "false\n"})
    change(box, {"tools/ask.sh": "# from pkg.util\n: pkg.helper\necho {}\n", "remote.sh": "echo {}\n"})
    change(box, {f".{'opentofu' if box.engine == TOFU else 'terraform'}-version": box.engine.version})
    box.root_module("app", DATA + block + call(f"{source}?ref=v1.0.0"), providers={EXTERNAL: "2.3.5"})
    for files, said in (
        ({"tools/ask.sh": "true\necho {}\n"}, "data.external.ask (the file ask.sh)"),
        ({"remote.sh": "true\necho {}\n"}, "module.app.data.external.ask (the file remote.sh)"),
        ({"src/helper.py": ""}, "(the file src/helper.py)"),
        ({"app/settings.ini": ""}, "(the file app/settings.ini)"),
        ({"app/main.tf": ('"sh"', '"bash"')}, "(its arguments)"),
        ({"app/main.tf": ('"1"', '"2"')}, "(its arguments)"),
        ({"app/main.tf": (block, "")}, "does not run it"),
        ({"app/more.tf": block.replace('"ask"', '"more"')}, "data.external.more (it is new)"),
        ({"app/main.tf": ("v1.0.0", "v1.1.0"), "app/more.tf": ""}, "(the module's file x.sh)"),
        ({"app/main.tf": ("v1.0.0", "v1.1.0")}, ""),  # as the typed upgrade
        ({"app/main.tf": ('"ask"', '"renamed"'), "app/README.md": "", "web/index.html": ""}, ""),
    ):
        propose(box, files)
        status, found = compared(box)
        assert (status, verdicts(found)) == (2 if said else 0, {"app": "no_changes"}), files
        assert said in blocking(found["app"])
    change(box, {"tools/ask.sh": "false\n"})
    propose(box, {"tools/ask.sh": "echo {}\n"})
    assert "the base has no plan" in blocking(compared(box)[1]["app"])


@slow
def test_a_registry_module_is_searched_and_one_that_cannot_be_fetched_may_read_any_data(sandbox, registry, token):
    box = sandbox
    registry.releases["acme/app/aws"] = {"1.0.0": data("a", 'input = file("${path.root}/../shared/x.json")')}
    change(box, {"shared/x.json": "{}"})
    box.root_module("app", f'module "r" {{\n  source  = "{registry.HOST}/acme/app/aws"\n  version = "1.0.0"\n}}\n')
    for trouble, file, expected in (
        (None, "shared/x.json", {"app": "changes"}),
        (None, "shared/y.json", {}),
        ((403, {}), "shared/y.json", {"app": "error"}),
        ((403, {}), "README.md", {}),
    ):
        registry.trouble = trouble
        propose(box, {file: "[]"})
        assert verdicts(compared(box)[1]) == expected


@slow
def test_a_units_remote_module_may_read_a_file_and_run_a_program_of_the_repository(box, monkeypatch):
    units = Units(box)
    box.activate(monkeypatch)
    box.offer(EXTERNAL, "2.3.5")
    main = 'variable "top" {}\ndata "external" "ask" {\n  program = ["sh", "${var.top}/tools/ask.sh"]\n}\n'
    catalog = box.release("catalog", "v1.0.0", {"main.tf": main + data("a", 'input = file("${var.top}/x.json")')})
    change(box, {"tools/ask.sh": "echo {}\n", "x.json": "{}"})
    units.add("net", f"{catalog}//.?ref=v1.0.0", "inputs = { top = get_repo_root() }\n")
    units.apply("net")
    for file, text, expected in (
        ("x.json", "[]", (2, "changes")),
        ("tools/ask.sh", "true\necho {}\n", (2, "no_changes")),
        ("web/index.html", "", (0, "no_changes")),
    ):
        propose(box, {file: text})
        status, found = compared(box, "--suggest")
        assert (status, found["net"]["verdict"]) == expected, found["net"]


@slow
def test_a_modules_branch_may_change_its_program_as_a_release_may(box):
    box.offer(EXTERNAL, "2.3.5")
    main = DATA + 'data "external" "ask" {\n  program = ["sh", "${path.module}/ask.sh"]\n}\n'
    source = box.release("app", "v1.0.0", {"main.tf": main, "ask.sh": "echo {}\n"})
    box.root_module("app", call(f"{source}?ref=v1.0.0"), providers={EXTERNAL: "2.3.5"})
    box.release("app", "v2.0.0", {"main.tf": main, "ask.sh": "true\necho {}\n"})
    box.commit()
    assert [check(box.repo, f"--module={source}={ref}").exit_code for ref in ("v2.0.0", "main")] == [0, 0]


def test_a_head_that_names_another_state_does_not_pass_on_its_empty_plan(box):
    box.root_module("dev", DATA)
    box.root_module("prod", DATA)
    propose(box, {"prod/backend.tf": ("prod.tfstate", "dev.tfstate")})
    status, found = compared(box)
    assert status == 1
    assert "does not use the base's state, but an unrelated one" in found["prod"]["error"]


@slow
def test_a_copy_of_the_state_and_an_empty_state_do_not_pass(box):
    box.root_module("app", DATA)
    propose(box, {"app/backend.tf": ("app.tfstate", "copy.tfstate")})
    assert "but an empty one" in compared(box)[1]["app"]["error"]
    shutil.copy(box.state("app"), box.state("copy"))
    status, found = compared(box)
    assert status == 2
    assert "changes the backend's path" in blocking(found["app"])
    state = json.loads(box.state("app").read_text())
    box.state("app").write_text(json.dumps(state | {"serial": state["serial"] + 1}))
    assert "but a copy that differs" in compared(box)[1]["app"]["error"]


@slow
def test_a_head_that_repairs_the_base_cannot_show_that_it_keeps_the_state(box):
    box.root_module("app", DATA)
    change(box, {"app/broken.tf": call("./missing")})
    propose(box, {"app/broken.tf": None})
    status, found = compared(box)
    assert status == 2
    assert "whether the head still uses that state is not known" in blocking(found["app"])


def test_a_root_that_is_renamed_is_neither_planned_nor_passed(box):
    change(box, {"old/main.tf": BACKEND + DATA})
    propose(box, {"old/main.tf": None, "new/main.tf": BACKEND + DATA})
    status, found = compared(box)
    assert (status, verdicts(found)) == (1, {"old": "error", "new": "error"})
    assert "removes the root old" in found["old"]["error"]
    assert "adds the root new" in found["new"]["error"]


def test_a_head_that_affects_nothing_passes_and_says_so(box):
    change(box, {"app/main.tf": BACKEND})
    propose(box, {"README.md": "Hello\n"})
    assert compared(box) == (0, {})
    box.git("switch", "-q", "head")
    for options in [], ["--markdown"]:
        done = check(box.repo, "--base=main", *options)
        assert done.exit_code == 0
        assert "No environment is affected" in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--head=head"], "--head needs --base"),
        (["--base=", "--head=head"], "--base is empty"),
        (["--base=main", "--head= "], "--head is empty"),
        (["--base=main", "--provider=aws=6.0.0"], "name no upgrade"),
        (["--base=main", "--head=haed"], "has no branch or commit 'haed'"),
        (["--base=head", "--head=main"], "already holds the head"),
        (["--module=github.com/acme/app=main"], "No environment here calls the module"),
        (["--module=github.com/acme/app=main", "--init-upgrade"], "cannot be checked together"),
        (["--module=acme/app/aws=main"], "is not an exact version"),
    ],
)
def test_a_wrong_call_says_why_and_exits_with_1(box, options, message):
    change(box, {"app/main.tf": BACKEND})
    propose(box, {"README.md": "Hello\n"})
    done = check(box.repo, *options)
    assert (done.exit_code, done.stdout) == (1, "")
    assert message in done.stderr


def test_a_shallow_clone_is_an_error_until_it_is_deepened(box):
    change(box, {"app/main.tf": BACKEND})
    propose(box, {"README.md": "Hello\n"})
    box.commit()
    clone = box.root / "clone"
    box.git("clone", "-q", "--depth=1", "--branch=head", box.repo.as_uri(), str(clone))
    for fetch, message in (
        ("--depth=1", "This clone is shallow"),
        ("--unshallow", "run `git fetch --unshallow`"),
    ):
        done = check(clone, "--base=main")
        assert (done.exit_code, done.stdout) == (1, "")
        assert message in done.stderr
        box.git("fetch", "-q", fetch, "origin", "+refs/heads/*:refs/remotes/origin/*", cwd=clone)
    assert check(clone, "--base=main").exit_code == 0


@slow
def test_a_refactoring_gets_a_proven_fix_that_applies_on_its_head(box):
    box.root_module("app", DATA)
    propose(box, {"app/main.tf": RENAMED})
    change(box, {"README.md": "The base has moved.\n"})
    box.commit()
    status, found = compared(box, "--suggest")
    (suggestion,) = found["app"]["suggestions"]
    assert (status, found["app"]["verdict"], suggestion["proven"]) == (2, "destructive", True)
    (box.root / "fix.patch").write_text(suggestion["patch"])
    box.git("switch", "-qc", "fix", "head")
    box.git("apply", str(box.root / "fix.patch"))
    box.commit()
    box.git("switch", "-q", "main")
    status, found = compared(box, "--with=fix")
    assert (status, verdicts(found)) == (0, {"app": "state_only"})


@slow
def test_a_moved_pin_gets_what_the_typed_upgrade_gets(box, source):
    box.root_module("app", call(f"{source}?ref=v1.0.0"))
    propose(box, {"app/main.tf": ("v1.0.0", "v2.0.0")})
    done = check(box.repo, f"--module={source}=v2.0.0", "--json", "--suggest", "--find-safe")
    (typed,) = json.loads(done.stdout)["environments"]
    status, found = compared(box, "--suggest", "--find-safe")
    assert (status, found["app"] | {"moves": []}) == (done.exit_code, typed)
    assert (typed["safe_version"], typed["suggestions"][0]["proven"]) == ("v1.1.0", True)


@slow
def test_a_head_that_needs_a_newer_provider_gets_that_as_its_fix(box):
    box.offer(RANDOM, "3.6.3", "3.9.0")
    needs = 'terraform {\n  required_providers {\n    random = { version = ">= 3.9" }\n  }\n}\n'
    box.release("app", "v1.0.0", {"main.tf": PET})
    source = box.release("app", "v2.0.0", {"main.tf": PET + needs})
    box.root_module("app", call(f"{source}?ref=v1.0.0"), providers={RANDOM: "3.6.3"})
    propose(box, {"app/main.tf": ("v1.0.0", "v2.0.0")})
    status, found = compared(box, "--suggest")
    (suggestion,) = found["app"]["suggestions"]
    assert (status, suggestion["kind"], suggestion["proven"]) == (1, "add_upgrade", True)
    assert ".terraform.lock.hcl" in suggestion["patch"]


@slow
def test_a_lock_file_that_was_left_behind_or_spoilt_is_named(box):
    box.offer(RANDOM, "3.6.3", "3.9.0")
    box.root_module("app", PET, providers={RANDOM: "3.6.3"})
    propose(box, {"app/versions.tf": ("3.6.3", "3.9.0")})
    status, found = compared(box)
    assert status == 1
    assert "the lock file was left behind: app/.terraform.lock.hcl still holds 3.6.3" in found["app"]["error"]
    propose(box, {"app/versions.tf": ("3.6.3", ">= 3.6.3")})
    status, found = compared(box)
    assert status == 0
    assert "the lock file was left behind" in found["app"]["notes"][0]
    widened = {"app/versions.tf": ("3.6.3", ">= 3.6.3"), "app/.terraform.lock.hcl": ('s = "3.6.3', 's = ">= 3.6.3')}
    propose(box, widened)
    assert "left behind" not in " ".join(compared(box)[1]["app"]["notes"])
    propose(box, {"app/.terraform.lock.hcl": ("3.6.3", "3.9.0")})
    assert "The lock file and the pins disagree" in compared(box)[1]["app"]["error"]
    propose(box, dict.fromkeys(("app/versions.tf", "app/.terraform.lock.hcl"), ("3.6.3", "3.9.0")))
    status, found = compared(box)
    assert status == 1
    assert "checksum" in found["app"]["error"]


@slow
def test_values_and_files_that_the_head_changes_are_planned(box):
    change(box, {"app/terraform.tfvars": 'size = "s"\n', "one.bin": b"\0\1", "two.bin": b"\0\2"})
    change(box, {"app/file": "-> ../one.bin"})
    box.root_module("app", 'variable "size" {}\n' + data("a", 'input = [var.size, filebase64("file")]'))
    for files in {"app/terraform.tfvars": 'size = "l"\n'}, {"one.bin": b"\0\3"}, {"app/file": "-> ../two.bin"}:
        propose(box, files)
        status, found = compared(box)
        assert (status, verdicts(found)) == (2, {"app": "changes"})


@slow
def test_a_script_that_loses_its_mode_is_blamed_though_the_base_runs_it_too(box):
    change(box, {"run.sh": "#!/bin/sh\n"})
    (box.repo / "run.sh").chmod(0o755)
    box.root_module(
        "app", data("a", "triggers_replace = timestamp()", 'provisioner "local-exec" { command = "../run.sh" }')
    )
    with on_head(box):
        (box.repo / "run.sh").chmod(0o644)
    status, found = compared(box)
    assert status == 2
    assert "run.sh" in found["app"]["caused"][0]["reason"]


@slow
def test_a_dropped_guard_is_seen_behind_an_empty_plan(box):
    box.root_module("app", data("a", "lifecycle { prevent_destroy = true }"))
    propose(box, {"app/main.tf": data("a")})
    assert [hazard["kind"] for hazard in compared(box)[1]["app"]["hazards"]] == ["guard_removed"]


@slow
def test_the_engine_that_the_head_names_plans_it(box):
    engine_binary(TOFU)
    change(box, {".terraform-version": f"{box.engine.version}\n"})
    box.root_module("app", DATA)
    propose(box, {".terraform-version": None, ".opentofu-version": f"{TOFU.version}\n"})
    (hazard,) = compared(box)[1]["app"]["hazards"]
    assert f"moves from {box.engine} to {TOFU}" in hazard["message"]
    propose(box, {".terraform-version": "latest\n"})
    status, found = compared(box)
    assert status == 2
    assert "names no exact release" in blocking(found["app"])


@slow
def test_an_engine_that_only_the_state_names_is_found(tmp_path, monkeypatch):
    box = Sandbox(tmp_path, Engine("terraform", "1.9.8"))
    box.activate(monkeypatch)
    box.root_module("app", DATA)
    propose(box, {"app/main.tf": RENAMED + MOVED})
    status, found = compared(box)
    assert (status, found["app"]["engine"], found["app"]["engine_origin"]) == (0, "terraform@1.9.8", "state")


@slow
def test_a_named_environment_is_planned_whatever_it_reads(box):
    box.root_module("app", DATA)
    propose(box, {"other/main.tf": BACKEND})
    status, found = compared(box, "--env=app")
    assert (status, verdicts(found)) == (0, {"app": "no_changes"})


@slow
def test_a_unit_is_compared_and_what_only_its_apply_does_is_not_passed(box, monkeypatch):
    units = Units(box)
    box.activate(monkeypatch)
    box.release("catalog", "v1.0.0", {"main.tf": NETWORK})
    catalog = box.release("catalog", "v2.0.0", {"main.tf": NETWORK.replace("vpc-real", "vpc-new")})
    hook = 'after_hook "tell" {\n  commands = ["apply"]\n  execute = ["sh", "${get_repo_root()}/tell.sh"]\n}\n'
    change(box, {"tell.sh": "true\n"})
    units.add("net", f"{catalog}//.?ref=v1.0.0", "prevent_destroy = true\n", terraform=hook)
    units.apply("net")
    unit = "net/terragrunt.hcl"
    for files, expected, said in (
        ({unit: ("v1.0.0", "v2.0.0")}, 2, "Updates 1 resource"),
        ({unit: ("prevent_destroy = true", "locals { keep = true }\nprevent_destroy = local.keep")}, 0, "No changes"),
        ({unit: ("prevent_destroy = true", "")}, 2, "changes the unit's prevent_destroy"),
        ({unit: ('"sh"', '"bash"')}, 2, "changes the unit's terraform.after_hook"),
        ({"tell.sh": "false\n"}, 2, "changes tell.sh, which a hook"),
        ({"root.hcl": (".tfstate", ".other")}, 1, "does not use the base's state"),
    ):
        propose(box, files)
        status, found = compared(box)
        assert said in found["net"]["summary"] + found["net"]["error"] + blocking(found["net"])
        assert status == expected


@slow
def test_a_hosted_root_is_compared_and_another_workspace_is_not_passed(box, service):
    root = HostedRoot(box, service)
    root.applied("prod")
    root.applied("dev")
    change(box, root.named("prod"))
    propose(box, {"app/main.tf": ("v1.0.0", "v1.1.0"), "app/notes.tf": "locals { a = 1 }\n"})
    status, found = compared(box)
    assert (status, [each["kind"] for each in found.values()]) == (0, ["hcp"])
    propose(box, root.named("dev"))
    status, found = compared(box)
    assert status == 1
    assert not service.asked_by_an_engine


def test_a_modules_branch_is_planned_in_its_consumers(box, source):
    box.root_module("app", call(f"{source}?ref=v1.0.0&depth=1"))
    change(box, {"other/main.tf": BACKEND})
    box.commit()
    box.git("branch", "fix-123", "v1.1.0", cwd=box.root / "git/app")
    done = check(box.repo, f"--module={source}=fix-123", "--markdown")
    assert done.exit_code == 0
    assert f"to `{box.git('rev-parse', 'fix-123', cwd=box.root / 'git/app')}`" in done.stdout
    assert "other" not in done.stdout


@slow
def test_a_modules_commit_gets_a_verdict_and_a_fix(box, source):
    box.root_module("app", call(f"{source}?ref=v1.0.0"))
    box.commit()
    for ref in "main", "refs/heads/main", box.git("rev-parse", "--short", "main", cwd=box.root / "git/app"):
        done = check(box.repo, f"--module={source}={ref}", "--json", "--suggest")
        (found,) = json.loads(done.stdout)["environments"]
        assert (done.exit_code, found["verdict"], found["suggestions"][0]["proven"]) == (2, "destructive", True)
    done = check(box.repo, f"--module={source}=mian")
    assert done.exit_code == 1
    assert "has no tag, branch or commit 'mian'" in done.stderr


@slow
def test_what_a_followed_branch_has_brought_already_is_not_subtracted(box):
    source = box.release("app", "v1.0.0", {"main.tf": data("a", "triggers_replace = 1")})
    box.root_module("app", call(f"{source}?ref=main"))
    box.release("app", "v2.0.0", {"main.tf": data("a", "triggers_replace = 2")})
    propose(box, {"app/main.tf": ("ref=main", "ref=v2.0.0")})
    assert verdicts(compared(box)[1]) == {"app": "destructive"}
    assert check(box.repo, f"--module={source}=main", "--no-suggest").exit_code == 2


def test_a_commit_that_is_pinned_already_is_not_passed_unplanned(box, source):
    commit = box.git("rev-parse", "main", cwd=box.root / "git/app")
    change(box, {"app/main.tf": BACKEND + call(f"{source}?ref={commit}")})
    box.commit()
    done = check(box.repo, f"--module={source}=main")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "nothing was tested" in done.stderr


def test_a_clone_knows_its_own_modules_and_a_named_environment_hides_no_pipelines_change(box):
    box.git("remote", "add", "origin", "https://user:hunter2@example.test/estate.git")
    change(box, {"../git/example.test/estate.git": f"-> {box.repo}"})
    change(box, {"app/main.tf": BACKEND + call("git::https://example.test/estate.git//lib"), "lib/main.tf": DATA})
    propose(box, {"lib/main.tf": RENAMED, ".envrc": "export TF_VAR_size=2\n"})
    status, found = compared(box)
    assert status == 1
    assert "this repository's default branch" in found["app"]["error"]
    assert "gives the engine" in compared(box, "--env=lib")[1][".envrc"]["error"]


@slow
@pytest.mark.parametrize("box", [TOFU], indirect=True)
def test_a_head_that_encrypts_the_state_does_not_pass_on_its_empty_plan(box):
    change(box, {".opentofu-version": TOFU.version})
    box.root_module("app", DATA)
    propose(box, {"app/encryption.tf": ENCRYPTION})
    status, found = compared(box)
    assert (status, verdicts(found)) == (2, {"app": "no_changes"})
    assert "changes how the state or the plan is encrypted" in blocking(found["app"])


@slow
def test_a_var_file_that_only_the_head_has_is_not_taken_for_the_bases(box):
    box.root_module("app", 'variable "size" { default = "s" }\n' + data("a", "input = var.size"))
    propose(box, {"values/app.tfvars": 'size = "l"\n'})
    box.git("switch", "-q", "head")
    status, found = compared(box, "--env=app", "--var-file=../values/app.tfvars")
    assert status == 2
    assert "both sides were given the same values/app.tfvars" in blocking(found["app"])


def test_a_partial_clone_is_an_error_until_it_has_its_files(box):
    change(box, {"app/main.tf": BACKEND, "README.md": "Old\n"})
    propose(box, {"README.md": "Hello\n"})
    box.git("config", "uploadpack.allowFilter", "true")
    box.git("clone", "-q", "--filter=blob:none", box.repo.as_uri(), str(box.root / "clone"))
    done = check(box.root / "clone", "--base=main", "--head=head")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "run `git fetch --refetch --no-filter`" in done.stderr
    box.git("fetch", "-q", "--refetch", "--no-filter", cwd=box.root / "clone")
    assert check(box.root / "clone", "--base=main", "--head=head").exit_code == 0
