"""Diagnoses and suggestions of `lockstep check`, on real engines."""

import json

from click.testing import CliRunner

from campaigns.cli.check import check
from runners.spec import Engine
from tests.support.diagnosed import calling, data, released, variable
from tests.support.engines import engine_binary
from tests.support.runs import PET, RANDOM
from tests.support.sandbox import Sandbox, required_providers


def checked(box, source, *options):
    arguments = [str(box.repo), f"--engine={box.engine}", f"--module={source}=v2.0.0", "--suggest", *options]
    return CliRunner().invoke(check, arguments, catch_exceptions=False)


def report(box, source, *options):
    box.commit()
    return json.loads(checked(box, source, "--json", *options).stdout)["environments"]


def assert_passes_when_applied(box, source, suggestion):
    assert suggestion["proven"]
    (box.root / "fix.patch").write_text(suggestion["patch"])
    box.git("switch", "-qc", "fix")
    box.git("apply", str(box.root / "fix.patch"))
    box.commit()
    box.git("switch", "-q", "main")
    assert checked(box, source, "--with=fix", "--no-suggest").exit_code == 0


def test_removed_inputs_hide_new_keys_and_the_patch_quotes_no_secret(sandbox):
    source = released(
        sandbox,
        variable("gone", "type = string", "sensitive = true")
        + variable("zones", "type = list(string)")
        + data("node", "count = 2", "input = var.zones[count.index]"),
        variable("names", "type = list(string)") + data("node", "for_each = toset(var.names)", "input = each.key"),
    )
    sandbox.root_module(".", calling(source, 'gone = "correct-horse"', 'zones = ["b", "a"]'))
    (found,) = report(sandbox, source)
    assert found["verdict"] == "error"
    assert "correct-horse" not in json.dumps(found)
    causes = found["diagnosis"]["causes"]
    assert [(each["kind"], each["hidden"]) for each in causes] == [("module_input", False)] * 2 + [
        ("renamed", True)
    ] * 2
    assert (causes[0]["file"], causes[0]["line"]) == ("main.tf", 3)
    assert "Unsupported argument" in causes[0]["engine_message"]
    (suggestion,) = found["suggestions"]
    assert suggestion["kind"] == "delete_argument+rename_argument+moved"
    assert 'node[0] to module.app.terraform_data.node["b"]' in suggestion["summary"]
    assert_passes_when_applied(sandbox, source, suggestion)


def test_an_ambiguous_pairing_is_a_question_after_the_verdict(sandbox):
    source = released(sandbox, data("a") + data("b"), data("c") + data("d"))
    sandbox.root_module(".", calling(source))
    sandbox.commit()
    done = checked(sandbox, source)
    assert done.exit_code == 2
    assert done.stdout.index("Does not pass") < done.stdout.index("Question: Which of module.app.terraform_data.a and")
    assert "moved {" not in done.stdout


def test_a_conflict_names_both_constraints_and_its_patch_moves_the_provider(sandbox):
    sandbox.offer(RANDOM, "3.6.3", "3.9.0")
    source = released(sandbox, PET, required_providers({RANDOM: ">= 3.7"}) + PET)
    sandbox.root_module(".", calling(source), providers={RANDOM: "~> 3.6.0"})
    (found,) = report(sandbox, source)
    assert found["diagnosis"]["kind"] == "constraint_conflict"
    assert all(part in found["diagnosis"]["message"] for part in ("module.app", ">= 3.7", "~> 3.6.0", "versions.tf:5"))
    (suggestion,) = found["suggestions"]
    assert [(each["source"], each["target"]) for each in suggestion["upgrades"]] == [(RANDOM, "3.9.0")]
    assert_passes_when_applied(sandbox, source, suggestion)


def test_a_newer_engine_is_tried_where_the_module_does_not_ask_for_it(tmp_path, monkeypatch):
    box = Sandbox(tmp_path, Engine("terraform", "1.5.7"))
    box.activate(monkeypatch)
    engine_binary("terraform@1.9.8")
    validation = "validation {", "  condition = var.most >= var.least", '  error_message = "Too few."', "}"
    newer = variable("least", "default = 1") + variable("most", "default = 2", *validation)
    source = released(box, data("a"), newer + data("a"))
    box.root_module(".", calling(source))
    (found,) = report(box, source)
    assert found["diagnosis"]["kind"] == "engine_too_old"
    assert "terraform@1.9.8 accepts it" in found["diagnosis"]["message"]
    assert_passes_when_applied(box, source, found["suggestions"][0])


def test_a_broken_base_is_not_blamed_on_the_upgrade(sandbox):
    source = released(sandbox, data("a"), data("a"))
    sandbox.root_module(".", calling(source))
    sandbox.write({"later.tf": data("b", "input = local.missing")})
    (found,) = report(sandbox, source)
    assert (found["diagnosis"]["kind"], found["suggestions"]) == ("base_fails", [])
    assert "the change is not at fault" in found["diagnosis"]["message"]


def test_a_new_default_is_named_and_the_nearest_newer_release_that_passes_is_found(sandbox):
    sizes = (
        variable("size", f"default = {size}") + data("a", "triggers_replace = var.size") for size in (1, 2, 2, 1, 1)
    )
    source = released(sandbox, *sizes)
    sandbox.root_module(".", calling(source))
    (found,) = report(sandbox, source, "--find-safe")
    assert "triggers_replace from 1 to 2. A new default sets it" in found["diagnosis"]["message"]
    assert [(each["version"], each["passes"]) for each in found["releases_tried"]] == [
        ("v3.0.0", False),
        ("v4.0.0", True),
    ]
    assert (found["verdict"], found["safe_version"]) == ("destructive", "v4.0.0")


def test_find_safe_needs_one_release_to_vary(sandbox):
    done = checked(sandbox, "acme/app/aws", "--provider=aws=6.0.0", "--find-safe")
    assert "exactly one --provider or --module" in done.stderr


def test_one_patch_covers_a_group_and_each_environment_has_its_own_proof(sandbox):
    source = released(sandbox, variable("old") + data("a", "input = var.old"), data("a", "input = 1"))
    for name, value in ("dev", 1), ("prod", 2):
        sandbox.root_module(name, calling(source, f"old = {value}"))
    dev, prod = (each["suggestions"][0] for each in report(sandbox, source))
    assert dev["patch"] == prod["patch"]
    assert all(f"+++ b/{name}/main.tf" in dev["patch"] for name in ("dev", "prod"))
    assert (dev["proven"], prod["proven"], prod["verdict"]) == (True, False, "changes")
