"""An entry that runs code: every file and data source within its reach counts."""

import pytest

from tests.support.plans import DOWNLOAD, change, judged, plan, stored, tree, verdict

CALL = 'module "app" {\n source = "git::https://example.test/app"\n}\n'
IN_APP = "module.app.thing.x"
DIRECTORY = 'output "dir" {\n value = upper(path.module)\n}\noutput "word" {\n value = 1\n}\n'


def running(command="true", more=""):
    return f'resource "thing" "x" {{\n{more}\nprovisioner "local-exec" {{\n command = "{command}"\n}}\n}}\n'


def sides(tmp_path, root, package):
    """The text @@ is "1" in the base and "2" in the upgrade."""
    files = {"main.tf": CALL + root} | {f"{DOWNLOAD}/{name}": text for name, text in package.items()}

    def filled(side):
        return {name.replace("@@", side): text.replace("@@", side) for name, text in files.items()}

    return [tree(tmp_path / side, filled(side)) for side in "12"]


def replaced(address, actions="delete create", **more):
    return plan(change(address, actions, {"id": "1"}, {}, after_unknown={"id": True}), **more)


@pytest.mark.parametrize(
    ("files", "passes"),
    [
        ({"lib/imported.py": "@@"}, False),
        ({".env": "@@"}, False),
        ({"migrations/@@.sql": ""}, False),
        ({"site/index.md": "@@"}, False),
        ({"README.sh": "@@"}, False),
        ({"docs/build.sh": "@@"}, False),
        ({"NOTES.md": "@@", "run.sh": 'cat "$(dirname "$0")/NOTES.md"'}, False),
        ({"docs/a.md": "@@", "run.sh": "publish docs/"}, False),
        ({"hooks/notice": "@@"}, False),
        ({"motd.md": "@@", "run.sh": "cp $page.md /etc"}, False),
        ({"main.tf": running("sh ${path.module}/run.sh"), "other/main.tf": "# @@", "run.sh": "cat */*.tf"}, False),
        ({"main.tf": running("cat ${var.p}.md") + 'variable "p" {}', "motd.md": "@@"}, False),
        ({"main.tf": running("sh ${path.module}/run.sh") + "# @@", "run.sh": "# Called from main.tf"}, True),
        ({"README.md": "@@", "Makefile": "docs:\n\tterraform-docs . > README.md"}, True),
        ({"caf\udce9.sh": "@@"}, False),
        ({"README.md": "@@", "LICENSE": "@@", "UPGRADING.md": "@@", "docs/a.md": "@@", "run.sh": ""}, True),
        ({"CHANGELOG.md": "@@", ".releaserc": "CHANGELOG.md"}, True),
        ({"versions.tf": "# @@", "examples/a/main.tf": "# @@", "tests/a.tftest.hcl": "@@"}, True),
    ],
)
def test_every_file_of_its_package_counts_but_for_source_and_documentation(tmp_path, files, passes):
    trees = sides(tmp_path, "", {"main.tf": running(), **files})
    result = verdict(replaced(IN_APP), replaced(IN_APP), *trees)
    assert result.passes is passes
    (unchanged,) = verdict(replaced(IN_APP), replaced(IN_APP), trees[0]).preexisting
    assert ((*result.caused, *result.preexisting)[0].fingerprint == unchanged.fingerprint) is passes


@pytest.mark.parametrize(
    ("inner", "changed", "passes"),
    [
        ("sh $TOP/.github/deploy.sh", ".github/deploy.sh", False),
        ("cat prod.tfvars", "prod.tfvars", False),
        ("cat prod.tfvars", "dev.tfvars", True),
        ("terraform-docs . > README.md", "README.md", True),
    ],
)
def test_a_script_of_the_repository_is_followed_through_those_that_it_runs(tmp_path, inner, changed, passes):
    files = {"main.tf": running("sh run.sh"), "run.sh": "sh inner.sh", "inner.sh": inner}
    trees = [tree(tmp_path / side, files | {changed: side}) for side in "12"]
    assert verdict(replaced("thing.x"), replaced("thing.x"), *trees).passes is passes


@pytest.mark.parametrize(("kind", "passes"), [("external", False), ("local_file", False), ("vault_secret", True)])
def test_a_data_source_that_configures_the_provider_may_read_the_repository(tmp_path, kind, passes):
    source = f'resource "thing" "x" {{}}\nprovider "thing" {{\n region = data.{kind}.y.a\n}}\ndata "{kind}" "y" {{}}'
    trees = [tree(tmp_path / side, {"main.tf": source, "region": side}) for side in "12"]
    assert verdict(replaced("thing.x"), replaced("thing.x"), *trees).passes is passes


def test_script_that_may_no_longer_be_run_counts(tmp_path):
    trees = sides(tmp_path, "", {"main.tf": running(), "run.sh": ""})
    (trees[0].root / DOWNLOAD / "run.sh").chmod(0o755)
    assert "run.sh changes" in verdict(replaced(IN_APP), replaced(IN_APP), *trees).caused[0].reason


@pytest.mark.parametrize(
    ("root", "passes"),
    [
        (running(), True),
        (running("echo ${module.app.word}"), False),
        (running("sh ${thing.y.output}/x") + 'resource "thing" "y" {\n input = module.app.dir\n}', False),
        (running(more="depends_on = [module.app]"), False),
        (running("cd .terraform && make -C modules/app"), False),
    ],
)
def test_package_counts_if_any_reference_leads_into_it(tmp_path, root, passes):
    trees = sides(tmp_path, root, {"main.tf": DIRECTORY, "lib/x": "@@"})
    assert verdict(replaced("thing.x"), replaced("thing.x"), *trees).passes is passes


def test_file_that_a_fix_changes_in_the_repository_counts(tmp_path):
    trees = (tree(tmp_path / side, {"main.tf": running(), "tools/lib.py": side}) for side in "12")
    assert "tools/lib.py changes" in verdict(replaced("thing.x"), replaced("thing.x"), *trees).caused[0].reason


@pytest.mark.parametrize(
    ("block", "address", "actions", "passes"),
    [
        (running(), IN_APP, "update", True),
        ('resource "thing" "x" {\n lifecycle {\n action_trigger {\n}\n}\n}', IN_APP, "update", False),
        ('data "external" "x" {}', "module.app.data.external.x", "read", False),
        ('data "http" "x" {}', "module.app.data.http.x", "read", True),
    ],
)
def test_what_runs_code(tmp_path, block, address, actions, passes):
    trees = sides(tmp_path, "", {"main.tf": block, "lib/x": "@@"})
    assert verdict(replaced(address, actions), replaced(address, actions), *trees).passes is passes


def returning(**values):
    return replaced(IN_APP, prior=[stored("module.app.data.d.y", values)])


@pytest.mark.parametrize(
    "block",
    [running("cat ${data.d.y.path}"), running(more="depends_on = [data.d.y]"), running("cat ${thing.z.path}")],
)
@pytest.mark.parametrize(
    ("returned", "passes"),
    [
        ({"sum": 2, "parts": [{"a": 1}]}, False),
        ({"sum": None, "parts": [{"a": 1}]}, False),
        ({"sum": 1, "parts": [{"a": 1}, {"a": 1}]}, False),
        ({"sum": 1, "parts": [{"a": 1, "new": 1}], "new": {"a": 1}}, True),
    ],
)
def test_data_source_counts_whether_or_not_its_values_are_used(tmp_path, block, returned, passes):
    source = block + 'data "d" "y" {}\nresource "thing" "z" {\n path = data.d.y.path\n}'
    base, upgraded = returning(path="a", sum=1, parts=[{"a": 1}]), returning(path="a", **returned)
    assert verdict(base, upgraded, *sides(tmp_path, "", {"main.tf": source})).passes is passes


@pytest.mark.parametrize(
    ("query", "script", "stable", "passes"),
    [("0", "", 1, True), ("@@", "", 1, False), ("0", "@@", 1, False), ("0", "", 2, False)],
)
def test_volatile_data_source_is_the_same_only_if_all_that_it_reaches_is(tmp_path, query, script, stable, passes):
    source = f'resource "thing" "x" {{\n id = data.d.y.result\n}}\ndata "d" "y" {{\n query = {query}\n}}'
    trees = sides(tmp_path, "", {"main.tf": source, "lib/x": script})
    first, second, third = (returning(result={"now": now, "stable": s}) for now, s in ((1, 1), (2, stable), (3, 1)))
    assert judged(first, second, *trees).may_be_volatile
    assert not verdict(first, second, *trees).passes
    assert verdict(first, second, *trees, base_again=third).passes is passes
