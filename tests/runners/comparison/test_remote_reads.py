"""The repository's files that only a remote module reads. No engine runs."""

import pytest

from runners import comparison
from tests.runners.inputs.test_checkout import add_submodule, module
from tests.support.heads import BACKEND, change, comparison_spec, on_head, propose
from tests.support.runs import DATA, call
from tests.support.units import source

MODULES = {
    "root": 'file("${path.root}/../../shared/x.json")',
    "relative": 'filemd5("../../shared/x.json")',
    "escaping": 'file("${path.module}/../../../../../../shared/x.json")',
    "pattern": 'file("${path.root}/../../shared/${var.name}.json")',
    "given": 'file("${path.root}/../../${var.path}")',
    "owners": 'file("${var.top}/.github/CODEOWNERS")',
    "notice": 'file("${path.root}/../../NOTICE")',
    "itself": 'file("${path.module}/../shared/x.json")',
}
PROGRAM = 'data "external" "a" {\n  program = ["sh", "${path.module}/a.sh"]\n}\n'
ANY_DATA = {"given", "owners", "program", "missing", "unit"}


def survey(box):
    return comparison.survey(comparison_spec(box), box.host)


def test_an_environment_is_affected_by_what_its_remote_modules_read(box):
    files = {f"{name}/main.tf": f"locals {{\n a = {read}\n}}\n" for name, read in MODULES.items()}
    inner = box.release("inner", "v1.0.0", {"main.tf": files["root/main.tf"]})
    files |= {"nested/main.tf": call(f"{inner}?ref=v1.0.0"), "program/main.tf": PROGRAM, "shared/x.json": "{}"}
    package = box.release("package", "v1.0.0", files)
    sources = {name: f"{package}//{name}?ref=v1.0.0" for name in (*MODULES, "nested", "program")}
    sources["missing"] = f"{package}?ref=v9.0.0"
    change(box, {f"envs/{name}/main.tf": BACKEND + call(each) for name, each in sources.items()})
    change(box, {"envs/unit/terragrunt.hcl": source(sources["root"]), "shared/x.json": "{}"})
    for changed, expected in {
        "shared/x.json": {"root", "relative", "escaping", "pattern", "nested", *ANY_DATA},
        "shared/new.json": {"pattern", *ANY_DATA},
        "README.md": set(),
        "NOTICE": {"notice"},
        ".github/CODEOWNERS": {"owners"},
        "envs/itself/more.tf": {"itself"},
    }.items():
        propose(box, {changed: "# other\n"})
        assert {name.removeprefix("envs/") for name in survey(box).affected} == expected, changed


def test_an_environment_is_affected_by_a_submodule_that_only_its_remote_module_reads(box):
    app = box.release("app", "v1.0.0", {"main.tf": 'locals { a = fileexists("${path.root}/../rules/a.json") }\n'})
    change(box, {"dev/main.tf": BACKEND + call(f"{app}?ref=v1.0.0"), "prod/main.tf": BACKEND})
    add_submodule(box, box.repo, "rules", "../git/rules", module(box, "rules", {"b.json": "{}"}))
    box.release("rules", "v2", {"a.json": "{}"})
    newer = box.git("rev-parse", "HEAD", cwd=box.root / "git/rules")
    with on_head(box):
        box.git("update-index", "--cacheinfo", f"160000,{newer},rules")
    assert set(survey(box).affected) == {"dev"}


@pytest.mark.not_fast
def test_a_file_that_only_the_heads_release_reads_is_followed_on_the_base(box):
    box.release("app", "v1.0.0", {"main.tf": DATA})
    app = box.release("app", "v2.0.0", {"main.tf": 'locals { a = file("${path.root}/../x.json") }\n'})
    change(box, {"dev/main.tf": BACKEND + call(f"{app}?ref=v1.0.0"), "x.json": "{}"})
    propose(box, {"dev/main.tf": ("v1.0.0", "v2.0.0")})
    surveys, runs = [], []
    for files in {}, {"README.md": ""}, {"other.json": ""}, {"x.json": "[]"}:
        change(box, files)
        box.commit()
        built = comparison.build(comparison_spec(box), box.host)
        surveys.append(built.survey.affected["dev"])
        runs.append(built.patch.footprints[0].digest)
    assert surveys[0] == surveys[1] != surveys[2] != surveys[3]
    assert runs[0] == runs[1] == runs[2] != runs[3]
