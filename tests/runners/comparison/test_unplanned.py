"""What a head changes in a unit's settings or in the tools, and that no plan would show."""

import pytest

from runners.comparison.tools import unplanned_tools
from runners.comparison.unit_settings import unplanned_settings
from runners.source.pins import root_pins
from runners.source.terragrunt.loading import load_unit
from runners.source.tree import Tree
from tests.support.units import INCLUDE_ROOT, generate

HOOK = 'terraform {\n  after_hook "a" {\n    commands = ["apply"]\n    execute = ["sh", "-c", %s]\n  }\n}\n'
FLAG = 'feature "f" {\n  default = VALUE\n}\n'


def sides(tmp_path, files, old, new):
    """A tree with each of the two texts in place of VALUE."""
    for side, value in ("base", old), ("head", new):
        for name, text in ({"u/main.tf": ""} | files).items():
            path = tmp_path / side / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace("VALUE", value))
    return Tree(tmp_path / "base"), Tree(tmp_path / "head")


@pytest.mark.parametrize(
    ("unit", "root", "setting"),
    [
        (FLAG + "prevent_destroy = feature.f.value\n", "", "prevent_destroy"),
        (FLAG, 'exclude {\n  if = feature.f.value\n  actions = ["apply"]\n}\n', "exclude"),
        ('prevent_destroy = get_env("KEEP") == "VALUE"\n', "", "prevent_destroy"),
        ("", HOOK % 'get_env("A", "VALUE")', "terraform.after_hook"),
        ('locals {\n  a = run_cmd("VALUE")\n  b = local.a\n}\n' + HOOK % "local.b", "", "terraform.after_hook"),
        ("locals {\n  a = VALUE\n}\ninputs = { a = local.a }\n", HOOK % 'get_env("A")', "inputs"),
        ("locals {\n  a = VALUE\n}\n", HOOK % 'get_env("A")', ""),
        (generate("run.sh", "VALUE\n"), HOOK % '"sh run.sh"', "generate"),
        (generate("more.tf", "# VALUE\n"), HOOK % '"sh run.sh"', ""),
        ('locals {\n  a = get_terraform_command() == "apply" ? run_cmd("VALUE") : ""\n}\n', "", "run_cmd"),
        ("", 'remote_state {\n  backend = "s3"\n  config = { skip_bucket_versioning = VALUE }\n}\n', "remote_state"),
        (FLAG + "inputs = { a = feature.f.value }\n", 'iam_role = get_env("ROLE")\n', ""),
    ],
)
def test_a_setting_that_only_a_run_can_tell_is_compared_by_its_source(tmp_path, unit, root, setting):
    trees = sides(tmp_path, {"u/terragrunt.hcl": INCLUDE_ROOT + unit, "root.hcl": root}, "true", "false")
    said = list(unplanned_settings(*(load_unit(tree, "u") for tree in trees), trees, ()))
    assert [f"the unit's {setting}." in each for each in said] == ([True] if setting else [])


@pytest.mark.parametrize(("command", "is_said"), [('"deploy ${local.v}"', True), ('"deploy"', False)])
def test_a_version_that_a_hook_also_uses_counts(tmp_path, command, is_said):
    unit = 'locals {\n  v = "VALUE"\n}\ninputs = { v = local.v }\n' + HOOK % command
    trees = sides(tmp_path, {"u/terragrunt.hcl": unit}, "v1.0.0", "v1.1.0")
    said = unplanned_settings(*(load_unit(tree, "u") for tree in trees), trees, (), only_versions=True)
    assert bool(list(said)) == is_said


@pytest.mark.parametrize(
    ("version", "is_said"), [("1.9.8", True), ("latest", True), ("1.14", True), ("1.15", False), ("v1.15.5", False)]
)
def test_each_file_in_which_the_head_moves_the_engine_must_admit_the_planned_one(tmp_path, version, is_said):
    atlantis = "version: 3\nprojects:\n- dir: u\n  terraform_version: v1.15.5\n"
    trees = sides(tmp_path, {"atlantis.yaml": atlantis, ".terraform-version": "VALUE\n"}, "1.15.5", version)
    said = " ".join(unplanned_tools(*(root_pins(tree, "u") for tree in trees)))
    assert (f"has .terraform-version:1 ask for {version}" in said) == is_said
