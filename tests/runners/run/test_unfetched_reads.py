"""Submodules and LFS files that only a remote module reads. With real engines, behind the wall."""

import pytest

from runners.inputs import extent
from runners.run import checkouts
from runners.run.run import run
from tests.runners.inputs.test_checkout import CONTENT, OID, POINTER, add_submodule, module
from tests.runners.run.test_partial_checkouts import Estate
from tests.support.heads import compared, propose
from tests.support.runs import run_spec

TOP = "${path.root}/../.."
IN_SUBMODULE = f'fileexists("{TOP}/vendor/rules/rule.json")'
IN_LFS = f'filesha256("{TOP}/big/app.zip") == "{OID}"'
slow = pytest.mark.slow


@pytest.fixture(params=["whole", pytest.param("part", marks=slow)])
def any_size(request, monkeypatch):
    if request.param == "part":
        monkeypatch.setattr(extent, "FEWEST_LEFT_OUT", 1)


def planned(box, in_module, *, can_be_fetched):
    """A submodule and an LFS file that nothing reads can never be fetched. Both lie in the root's own folder."""
    estate = Estate(box, in_module)
    lost = POINTER.replace(OID, "0" * 64)
    box.write({".gitattributes": "*.zip filter=lfs\n", "big/app.zip": POINTER, "envs/dev/manual.zip": lost})
    (box.repo / "vendor").mkdir()
    commit = module(box, "rules", {"rule.json": "{}"})
    add_submodule(box, box.repo, "vendor/rules", "../git/rules" if can_be_fetched else "../git/gone", commit)
    add_submodule(box, box.repo, "envs/dev/theme", "../git/gone", "1" * 40)
    (box.repo / "envs/prod/style.css").symlink_to("../dev/theme/style.css")
    if can_be_fetched:
        stored = box.repo / ".git/lfs/objects" / OID[:2] / OID[2:4] / OID
        stored.parent.mkdir(parents=True)
        stored.write_bytes(CONTENT)
    return run(run_spec(box, estate.spec()), estate.host), estate.log


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    "expression",
    [IN_SUBMODULE, IN_LFS, pytest.param(f'length(fileset("{TOP}/vendor", "**/*.json")) > 0', marks=slow)],
    ids=["submodule", "lfs", "fileset"],
)
def test_what_a_remote_module_reads_is_fetched(box, expression):
    result, _ = planned(box, expression, can_be_fetched=True)
    assert result.verdict == "destructive", result.error


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("expression", "named"),
    [(f"try({IN_SUBMODULE}, false)", "vendor/rules"), pytest.param(IN_LFS, "big/app.zip", marks=slow)],
    ids=["submodule", "lfs"],
)
def test_it_is_an_error_if_that_cannot_be_fetched(box, expression, named):
    result, _ = planned(box, expression, can_be_fetched=False)
    assert result.verdict == "error"
    assert named in result.error


@pytest.mark.usefixtures("any_size")
def test_what_nothing_reads_is_not_fetched(box):
    result, log = planned(box, "false", can_be_fetched=False)
    assert result.verdict == "no_changes", result.error
    assert not any("again" in line for line in log)


@slow
def test_without_access_times_everything_is_fetched(box, monkeypatch):
    monkeypatch.setattr(checkouts, "work_in", lambda scratch: False)
    estate = Estate(box, IN_SUBMODULE)
    (box.repo / "vendor").mkdir()
    add_submodule(box, box.repo, "vendor/rules", "../git/rules", module(box, "rules", {"rule.json": "{}"}))
    assert estate.run() == ("destructive", False)


@slow
def test_without_access_times_what_cannot_be_fetched_is_an_error(box, monkeypatch):
    monkeypatch.setattr(checkouts, "work_in", lambda scratch: False)
    result, _ = planned(box, IN_SUBMODULE, can_be_fetched=False)
    assert (result.verdict, "keeps no access times" in result.error) == ("error", True)


@slow
def test_a_head_is_planned_with_the_submodule_that_its_release_reads(box):
    Estate(box, IN_SUBMODULE)
    (box.repo / "vendor").mkdir()
    add_submodule(box, box.repo, "vendor/rules", "../git/rules", module(box, "rules", {"rule.json": "{}"}))
    propose(box, {"envs/dev/main.tf": ("v1.0.0", "v2.0.0")})
    _, environments = compared(box, f"--engine={box.engine}")
    assert environments["envs/dev"]["verdict"] == "destructive"
