"""What a head bears on. No engine runs."""

import os

import pytest
from msgspec.structs import replace

from runners import comparison
from runners.git import merges
from runners.proposals import Incomparable, MergeConflict, TooLarge
from tests.support.heads import BACKEND, change, comparison_spec, on_head, propose
from tests.support.runs import DATA, call
from tests.support.units import INCLUDE_ROOT, source

APP = "git::https://example.test/app.git"
READS = """\
locals {
  policy = file("${path.module}/../../policies/main.json")
  page   = templatefile("../../pages/index.tpl", {})
  keys   = fileset("../../keys", "*.pub")
  extra  = fileexists("../../optional.txt")
  logo   = filebase64("logo.png")
}
"""
SHIP = """\
jobs:
  ship:
    strategy:
      matrix:
        include: [{ size: small }]
    steps:
      - uses: actions/checkout@v4
      - run: terraform apply -var size=${{ matrix.size }} -var zone=${{ inputs.zone }}
"""
CALL = "name: Call\njobs:\n  a:\n    uses: ./.github/workflows/ship.yml\n    with:\n      zone: a\n"
PLAN = """\
on: push
env:
  TF_VAR_token: ${{ secrets.TOKEN }}
jobs:
  plan:
    steps:
      - run: terraform -chdir=dev plan
      - run: terraform plan -var size=1
      - run: terraform plan -var size=2 -no-color
"""
ESTATE = {
    "README.md": "Hello\n",
    "Makefile": "apply:\n\tterraform apply -var size=1\n",
    "envs/dev/chart/Chart.yaml": "repository: file://../../../charts/common\n",
    "charts/common/values.yaml": "extends: [../base.yaml, ../../sizes/big-${ENV}.yaml]\n",
    "envs/dev/main.tf": BACKEND + call("../../modules/net") + READS,
    "envs/dev/logo.png": "-> ../../assets/one.png",
    "envs/prod/main.tf": BACKEND + call(f"{APP}?ref=v1.0.0"),
    "envs/prod/terraform.tfvars": "size = 1\n",
    "modules/net/main.tf": DATA,
    "modules/net/run.sh": "true\n",
    "modules/spare/main.tf": DATA,
    "policies/main.json": "{}",
    "policies/spare.json": "{}",
    "pages/index.tpl": "x",
    "keys/a.pub": "a",
    "assets/one.png": b"\x89PNG\0\1",
    "assets/two.png": b"\x89PNG\0\2",
    "live/root.hcl": 'terraform {\n after_hook "a" {\n commands = ["apply"]\n execute = ["../../tell.sh"]\n }\n}\n',
    "tell.sh": '. "$(dirname "$0")/common.sh"\n',
    "lib/common.sh": "psql -f $TOP/seeds/$1\n",
    ".github/workflows/ship.yml": SHIP,
    ".github/workflows/plan.yml": PLAN,
    ".github/workflows/call.yml": CALL,
    "live/db/terragrunt.hcl": INCLUDE_ROOT + source(f"{APP}?ref=v1.0.0"),
}
DEV, PROD, DB = "envs/dev", "envs/prod", "live/db"


@pytest.fixture
def box(box):
    box.release("example.test/app.git", "v1.0.0", {"main.tf": DATA})
    change(box, ESTATE)
    return box


def survey(box, **rest):
    return comparison.survey(comparison_spec(box, **rest), box.host)


@pytest.mark.parametrize(
    ("files", "affected"),
    [
        ({"README.md": "Bye\n", "policies/spare.json": "[]", "assets/two.png": b"\0"}, set()),
        ({"modules/net/main.tf": None}, {DEV}),
        ({"policies/main.json": "[]"}, {DEV}),
        ({"pages/index.tpl": "y"}, {DEV}),
        ({"keys/b.pub": "b"}, {DEV}),
        ({"optional.txt": ""}, {DEV}),
        ({"assets/one.png": b"\x89PNG\0\3"}, {DEV}),
        ({"envs/dev/logo.png": "-> ../../assets/two.png"}, {DEV}),
        ({"envs/prod/terraform.tfvars": None}, {PROD}),
        ({"envs/prod/z_override.tf": BACKEND}, {PROD}),
        ({"envs/.terraform-version": "1.15.5\n"}, {DEV, PROD}),
        ({"live/root.hcl": "inputs = { size = 2 }\n"}, {DB}),
        ({"tell.sh": "false\n"}, {DB}),
        ({"lib/common.sh": "false\n"}, {DB}),
        ({"seeds/users.sql": ""}, {DB}),
        ({"envs/prod/README.md": "", "modules/net/README.md": "", "live/db/README.md": ""}, set()),
        ({"envs/prod/site/README.md": ""}, {PROD}),
        ({".github/workflows/ship.yml": ("@v4", "@v5 # newer"), ".github/workflows/plan.yml": ("push", "fork")}, set()),
        ({".github/workflows/call.yml": ("Call", "Ship")}, set()),
        ({"charts/common/templates/new.yaml": "", "charts/other.yaml": ""}, {DEV}),
        ({"charts/base.yaml": ""}, {DEV}),
        ({"sizes/big-prod.yaml": ""}, {DEV}),
        ({".gitattributes": "* text=auto eol=lf\n*.bat eol=crlf\n"}, set()),
        ({"Makefile": ("apply:", "# with -var\nship:"), "image.sh": "packer build -var a=1\n"}, set()),
        ({"proxy/backend.conf": "server a;\n", "docs/use.md": "TF_VAR_a=1\n", "example.tfvars": ""}, set()),
    ],
    ids=lambda value: next(iter(value), "") if isinstance(value, dict) else "",
)
def test_an_environment_is_affected_by_whatever_it_reads(box, files, affected):
    propose(box, files)
    found = survey(box)
    assert (set(found.affected), found.gaps) == (affected, ())
    assert bool(affected) != any("affects no environment" in note for note in found.notes)


def test_a_mode_and_a_submodules_commit_are_changes(box):
    box.release("vendored", "v1.0.0", {"main.tf": DATA})
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "https://vendored", "vendor")
    change(box, {"envs/prod/more.tf": call("../../vendor", "vendored")})
    box.release("vendored", "v2.0.0", {"main.tf": ""})
    with on_head(box):
        (box.repo / "modules/net/run.sh").chmod(0o755)
        box.git("pull", "-q", cwd=box.repo / "vendor")
    assert set(survey(box).affected) == {DEV, PROD}


def test_what_the_base_has_begun_to_read_since_counts_and_its_own_changes_do_not(box):
    propose(box, {"policies/spare.json": "[]"})
    change(box, {"envs/prod/new.tf": 'locals { a = file("../../policies/spare.json") }', "keys/b.pub": "b"})
    box.commit()
    found = survey(box)
    assert (found.changed, set(found.affected)) == (("policies/spare.json",), {PROD})


@pytest.mark.parametrize(
    ("read", "changed", "is_affected"),
    [
        ("file(var.path)", ["policies/spare.json"], True),
        ("file(var.path)", ["README.md", "envs/prod/README.md", ".github/dependabot.yml"], False),
        ('file("${var.top}/.github/CODEOWNERS")', [".github/CODEOWNERS"], True),
        ('file("README.md")', ["envs/prod/README.md"], True),
        ("{ source_dir = path.module }", ["envs/prod/README.md"], True),
        ('{ context = "." }', ["envs/prod/README.md"], True),
    ],
)
def test_a_computed_path_may_lead_to_any_file_and_prose_is_read_where_it_is_named(box, read, changed, is_affected):
    change(box, {"envs/prod/new.tf": f"locals {{\n a = {read}\n}}\n"})
    propose(box, dict.fromkeys(changed, "Bye\n"))
    assert set(survey(box).affected) == ({PROD} if is_affected else set())


def test_a_program_may_run_housekeeping_that_its_script_names(box):
    program = 'resource "terraform_data" "a" {\n  provisioner "local-exec" { command = "sh $TOP/go.sh" }\n}\n'
    change(box, {"envs/prod/program.tf": program, "go.sh": "sh $TOP/.github/deploy.sh"})
    propose(box, {".github/deploy.sh": "false"})
    assert set(survey(box).affected) == {PROD}


def test_a_value_on_the_line_after_its_flag_is_followed(box):
    change(box, {"go.sh": "terraform apply -var \\\n  size=1\n"})
    propose(box, {"go.sh": ("size=1", "size=2")})
    assert [gap.path for gap in survey(box).gaps] == ["go.sh"]


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({"envs/qa/main.tf": BACKEND}, "envs/qa", "adds the root envs/qa"),
        ({"live/qa/terragrunt.hcl": INCLUDE_ROOT + source(APP)}, "live/qa", "adds the root live/qa"),
        ({"envs/prod/blue.tfvars": "", "envs/prod/green.tfvars": ""}, PROD, "changes which workspaces, var files"),
        ({"pipeline/values.tfvars": "size = 2\n"}, "pipeline/values.tfvars", "which no environment reads"),
        ({"pipeline/prod.conf": 'bucket = "b"\nkey = "k"\n'}, "pipeline/prod.conf", "which no environment reads"),
        ({"modules/net/terraform.tfvars": "size = 2\n"}, "modules/net/terraform.tfvars", "no environment reads"),
        ({"envs/live": "-> prod"}, "envs/live", "which leads to a root"),
        ({".gitattributes": "*.tpl text eol=crlf\n"}, ".gitattributes", "checks out for pages/index.tpl"),
        ({".envrc": "export TF_VAR_size=2\n"}, ".envrc", "gives the engine"),
        ({"Makefile": ("size=1", "size=2")}, "Makefile", "gives the engine"),
        ({"Makefile": None}, "Makefile", "gives the engine"),
        ({".github/workflows/ship.yml": ("small", "big")}, ".github/workflows/ship.yml", "any of its lines may set"),
        ({".github/workflows/call.yml": ("zone: a", "zone: b")}, ".github/workflows/call.yml", "gives the engine"),
        ({".github/workflows/plan.yml": ("dev plan", "dev destroy")}, ".github/workflows/plan.yml", "gives the engine"),
        ({"atlantis.yaml": "projects:\n- dir: x\n  workspace: b\n"}, "atlantis.yaml", "gives the engine"),
    ],
)
def test_what_no_run_would_show_is_a_gap(box, files, path, message):
    propose(box, files)
    (gap,) = survey(box).gaps
    assert gap.path == path
    assert message in gap.message


@pytest.mark.parametrize(
    "block", ['data "external" "a" {\n}\n', 'resource "terraform_data" "a" {\n  provisioner "local-exec" {}\n}\n']
)
def test_a_program_may_read_any_file_but_prose_and_other_roots_configuration(box, block):
    change(box, {"modules/net/program.tf": block})
    propose(box, {"migrations/2.sql": "drop table a"})
    assert set(survey(box).affected) == {DEV}
    propose(box, {"README.md": "Bye\n", "envs/prod/more.tf": DATA})
    assert set(survey(box).affected) == {PROD}


def test_a_var_file_is_not_read_for_lying_in_a_root_or_in_reach_of_a_computed_path(box):
    change(box, {"envs/prod/new.tf": "locals { a = file(var.path) }"})
    change(box, dict.fromkeys(("envs/prod/blue.tfvars", "envs/prod/green.tfvars", "pipeline/a.tfvars"), "size = 1\n"))
    propose(box, dict.fromkeys(("envs/prod/green.tfvars", "pipeline/a.tfvars"), "size = 2\n"))
    spec = comparison_spec(box)
    without_green = replace(spec, environments=tuple(each for each in spec.environments if "green" not in each.name))
    for each, unread in (
        (spec, ["pipeline/a.tfvars"]),
        (without_green, ["envs/prod/green.tfvars", "pipeline/a.tfvars"]),
        (replace(without_green, left_out=(PROD,)), ["pipeline/a.tfvars"]),
    ):
        assert [gap.path for gap in comparison.survey(each, box.host).gaps] == unread


def test_a_module_that_follows_a_branch_of_this_repository_is_a_gap(box):
    own = "git::ssh://git@example.test/estate.git//modules/spare"
    change(box, {"envs/prod/own.tf": call(f"{own}?ref=main", "a"), "envs/dev/own.tf": call(f"{own}?ref=v1.0.0", "a")})
    urls = ("https://example.test/estate",)
    propose(box, {"modules/spare/main.tf": ""})
    (gap,) = survey(box, other_urls=urls).gaps
    assert gap.path == PROD
    assert "takes modules/spare from this repository's main branch" in gap.message
    assert survey(box).gaps == ()
    propose(box, {"README.md": "Bye\n"})
    assert survey(box, other_urls=urls).gaps == ()


def test_configuration_that_nothing_reads_is_named(box):
    propose(box, {"modules/spare/main.tf": ""})
    assert "changes configuration in modules/spare, which no environment reads" in survey(box).notes[-1]


def test_the_pins_that_move_are_listed(box):
    propose(box, {"envs/prod/main.tf": ("v1.0.0", "v2.0.0"), "live/db/terragrunt.hcl": ("v1.0.0", "v1.1.0")})
    moves = {name: [(each.old, each.new, each.file) for each in found] for name, found in survey(box).moves.items()}
    assert moves == {
        PROD: [("v1.0.0", "v2.0.0", "envs/prod/main.tf")],
        DB: [("v1.0.0", "v1.1.0", "live/db/terragrunt.hcl")],
    }


def test_a_digest_follows_the_base_only_where_the_environment_reads_it(box):
    propose(box, {"policies/main.json": "[]"})
    digests = []
    for files in {}, {"envs/prod/terraform.tfvars": "size = 2\n"}, {"pages/index.tpl": "y"}:
        change(box, files)
        box.commit()
        digests.append(survey(box).affected[DEV])
    assert digests[0] == digests[1] != digests[2]


def test_a_name_that_is_not_text_is_refused(box):
    propose(box, {os.fsdecode(b"caf\xe9.tfvars"): ""})
    with pytest.raises(Incomparable, match=r"caf\\xe9.tfvars, whose name is not UTF-8"):
        survey(box)


def test_a_conflict_names_its_files(box):
    propose(box, {"README.md": "Bye\n"})
    change(box, {"README.md": "Hi\n"})
    box.commit()
    with pytest.raises(MergeConflict, match=r"conflicts with the base in README\.md"):
        survey(box)


@pytest.mark.parametrize(("limit", "message"), [("MOST_FILES", "changes 3 files"), ("MOST_BYTES", "MiB")])
def test_a_huge_head_is_refused(box, monkeypatch, limit, message):
    monkeypatch.setattr(merges, limit, 2)
    propose(box, dict.fromkeys("abc", "text"))
    with pytest.raises(TooLarge, match=message):
        survey(box)
