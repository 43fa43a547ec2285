"""A run on a part of the repository plans what the whole would. With real engines, behind the wall."""

from dataclasses import replace

import pytest
from msgspec import structs

from runners import revision
from runners.check import CheckSpec, check
from runners.host import placeholders
from runners.host.wall import Wall
from runners.inputs import extent
from runners.run import checkouts
from runners.run.run import run, run_with
from runners.source.upgrades import upgrades_from_options
from runners.spec import Variable, VariableKind, WholePatch
from tests.runners.inputs.test_checkout import CONTENT, OID, POINTER, READS, add_submodule, module
from tests.support.engines import TERRAFORM, TOFU
from tests.support.runs import call, environment, revision_spec, run_spec
from tests.support.samples import BACKEND, needs_engine, workflow
from tests.support.upgrading import data

UP = 'base64decode("Li4=")'  # `..`, where no reading of the source can see it
TOP = f"${{{UP}}}/${{{UP}}}"
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def any_repository_is_large(monkeypatch):
    monkeypatch.setattr(extent, "FEWEST_LEFT_OUT", 1)


class Estate:
    """The upgrade replaces a resource only if envs/dev sees a file. So a checkout that lacked it would be green."""

    def __init__(self, box, in_module="var.sees", **options):
        self.box, self.log = box, []
        variable = 'variable "sees" {\n default = false\n}\n'
        for tag, trigger in ("v1.0.0", "false"), ("v2.0.0", in_module):
            self.source = box.release("app", tag, {"main.tf": variable + data("db", f"triggers_replace = {trigger}")})
        self.call = call(f"{self.source}?ref=v1.0.0")
        box.root_module("envs/dev", self.call, **options)
        box.write({"shared/flag.txt": "yes", "shared/deep/a.json": "{}", "envs/prod/main.tf": BACKEND + self.call})

    def sees(self, expression, more=""):
        self.box.write({"envs/dev/main.tf": self.call.replace("}\n", f"  sees = {expression}\n}}\n") + more})

    @property
    def host(self):
        return replace(self.box.host, wall=Wall(), progress=self.log.append)

    def spec(self, **settings):
        dev = environment(self.box, "envs/dev", **settings)
        return revision_spec(self.box, dev, "envs/prod", modules=[f"{self.source}=v2.0.0"])

    def run(self, **settings):
        """The verdict, and whether the run had to start again."""
        spec = run_spec(self.box, self.spec(**settings))
        own = tuple(change for change in spec.changes if change.path in spec.footprint.files)
        result = run(
            structs.replace(spec, changes=own), self.host, WholePatch(repr(spec.changes), lambda: spec.changes)
        )
        assert result.verdict != "error", result.summary
        return result.verdict, any("Starting again with the whole repository" in line for line in self.log)

    def check(self):
        self.box.commit()
        upgrades = upgrades_from_options(modules=[f"{self.source}=v2.0.0"])
        spec = CheckSpec(repo=self.box.repo, upgrades=upgrades, environments=("envs/dev",), engine=self.box.engine)
        (checked,) = check(spec, replace(self.box.host, inherit_environment=True)).environments
        return checked.result.verdict


@pytest.fixture
def parts(monkeypatch):
    """What each side that was checked out in part left out."""
    found, put = [], placeholders.Placeholders.put

    def recording(self, folder, names):
        found.extend(names)
        put(self, folder, names)

    monkeypatch.setattr(checkouts.Placeholders, "put", recording)
    return found


@pytest.mark.parametrize("box", [TERRAFORM, pytest.param(TOFU, marks=slow)], indirect=True)
def test_what_the_source_names_is_there_and_other_roots_are_not(box, parts):
    estate = Estate(box)
    box.write({"linked/a.txt": "", "vars/dev.tfvars": "given = true", "modules/m/main.tf": "", "modules/m/own.txt": ""})
    (box.repo / "envs/dev/link").symlink_to("../../linked")
    seen = [
        'try(file("${path.module}/../../shared/flag.txt"), "") == "yes"',
        'length(fileset(path.root, "../../shared/deep/*.json")) == 1',
        '!fileexists("../prod/absent.txt")',
        'fileexists("link/a.txt")',
        'fileexists("../../modules/m/own.txt")',
        'file("../../keys/key.pem") == "a supplied key"',
        "var.given",
    ]
    estate.sees(" && ".join(seen), call("../../modules/m", "m") + 'variable "given" {}\n')
    key = Variable(VariableKind.FILE, "../../keys/key.pem", "a supplied key")
    assert estate.run(var_files=("../../vars/dev.tfvars",), variables=(key,)) == ("destructive", False)
    assert {"main.tf", ".gitignore"} <= set(parts)


@pytest.mark.parametrize("box", [TERRAFORM, pytest.param(TOFU, marks=slow)], indirect=True)
@pytest.mark.parametrize(
    "expression",
    [
        f'fileexists("{TOP}/shared/flag.txt")',
        pytest.param(f'try(file("{TOP}/shared/flag.txt"), "") == "yes"', marks=slow),
        pytest.param(f'can(filesha256("{TOP}/shared/deep/a.json"))', marks=slow),
        pytest.param(f'length(fileset({UP}, "*/main.tf")) == 2', marks=slow),
        pytest.param(f'contains(fileset("{TOP}", "**"), "shared/deep/a.json")', marks=slow),
        pytest.param('fileexists(replace(path.cwd, "envs/dev", "shared/flag.txt"))', marks=slow),
        pytest.param(f'strcontains(try(file("${{{UP}}}/prod/main.tf"), ""), "v2.0.0")', marks=slow),
    ],
)
def test_a_run_that_looks_further_starts_again_with_everything(box, expression):
    estate = Estate(box)
    estate.sees(expression)
    assert estate.run() == ("destructive", True)


@slow
def test_a_path_that_leads_nowhere_leaves_no_folder_without_placeholders(box):
    estate = Estate(box)
    estate.sees(f'!fileexists("../../shared/absent/a.txt") && fileexists("{TOP}/shared/flag.txt")')
    assert estate.run() == ("destructive", True)


def test_a_remote_module_that_reads_beside_the_root_gets_everything(box):
    estate = Estate(box, 'fileexists("${path.root}/../../shared/flag.txt")')
    assert estate.run() == ("destructive", True)


@slow
def test_a_provider_that_is_given_a_path_gets_everything(box):
    box.offer("hashicorp/local", "2.5.3")
    estate = Estate(box, providers={"hashicorp/local": "2.5.3"})
    reading = f'data "local_file" "flag" {{\n filename = "{TOP}/shared/flag.txt"\n}}\n'
    estate.sees('data.local_file.flag.content == "yes"', reading)
    assert estate.run() == ("destructive", True)


@slow
def test_a_program_gets_everything_from_the_start(box, parts):
    """`find` looks at a link without following it, which leaves no trace."""
    box.offer("hashicorp/external", "2.3.5")
    estate = Estate(box, providers={"hashicorp/external": "2.3.5"})
    box.write({"envs/dev/count.sh": 'printf \'{"n": "%d"}\' $(find ../../shared -type f | wc -l)'})
    estate.sees('data.external.count.result.n == "2"', 'data "external" "count" {\n program = ["sh", "count.sh"]\n}\n')
    assert (estate.run(), parts) == (("destructive", False), [])


@slow
def test_a_prepare_command_gets_everything_from_the_start(box, parts):
    estate = Estate(box)
    estate.sees('fileexists("found.txt")')
    prepare = "find ../../shared -name a.json -exec touch found.txt ';'"
    assert (estate.run(prepare_command=prepare), parts) == (("destructive", False), [])


@slow
def test_submodules_and_lfs_files_are_fetched_into_a_part(box, parts):
    estate = Estate(box)
    stored = box.repo / ".git/lfs/objects" / OID[:2] / OID[2:4] / OID
    stored.parent.mkdir(parents=True)
    stored.write_bytes(CONTENT)
    box.write({".gitattributes": "*.zip filter=lfs\n*.txt text eol=crlf\n", "big/app.zip": POINTER, "big/a.txt": "a\n"})
    seen = f'filesha256("../../big/app.zip") == "{OID}" && file("../../big/a.txt") == "a\\n"'
    estate.sees(f'{seen} && fileexists("../../vendor/rules/rule.json")')
    (box.repo / "vendor").mkdir()
    add_submodule(box, box.repo, "vendor/rules", "../git/rules", module(box, "rules", {"rule.json": "{}"}))
    assert estate.run() == ("destructive", False)
    assert "shared" in parts


@slow
def test_a_file_that_only_the_verdict_reads_gets_the_run_everything(box):
    """No plan evaluates a provisioner. Its command reads a file that a fix changes."""
    estate = Estate(box)
    provisioner = 'provisioner "local-exec" {\n command = "cat ${file("${local.top}/shared/flag.txt")}"\n}'
    top = "locals {\n top = dirname(dirname(local.here))\n here = abspath(path.module)\n}\n"
    estate.sees("false", top + data("job", "triggers_replace = timestamp()", provisioner))
    box.commit()
    box.git("checkout", "-qb", "fix")
    box.write({"envs/dev/note.txt": "A fix"})
    fix = box.commit()
    box.git("checkout", "-q", "main")
    spec = run_spec(box, structs.replace(estate.spec(), fixes=(fix,)))
    result = run(spec, estate.host)
    assert any("Starting again" in line for line in estate.log)
    assert result == with_everything(spec, estate.host)


@slow
def test_an_engine_upgrade_with_a_base_plan_needs_no_more_than_a_part(box, parts):
    box.root_module("envs/dev", data("job", "triggers_replace = timestamp()"))
    box.write({".github/workflows/plan.yml": workflow(box.engine.version), "shared/flag.txt": ""})
    box.write({"envs/prod/main.tf": BACKEND + needs_engine(box.engine.version)})
    spec, log = run_spec(box, revision_spec(box, "envs/dev", "envs/prod", engine=str(TOFU))), []
    result = run(spec, replace(box.host, wall=Wall(), progress=log.append))
    assert "shared" in parts
    assert not any("Starting again" in line for line in log)
    assert result == with_everything(spec, box.host)


def with_everything(spec, host):
    return run_with(spec, host, checkouts.Coverage.WHOLE)


def test_a_file_system_without_access_times_gets_whole_checkouts(box, parts, monkeypatch):
    monkeypatch.setattr(checkouts, "work_in", lambda scratch: False)
    estate = Estate(box, 'fileexists("${path.root}/../../shared/flag.txt")')
    assert (estate.run(), parts) == (("destructive", False), [])


@pytest.mark.parametrize("path", [pytest.param("../prod/main.tf", marks=slow), f"${{{UP}}}/prod/main.tf"])
def test_check_of_one_root_shows_it_the_edits_of_any_file_that_it_reads(box, path):
    estate = Estate(box)
    estate.sees(f'strcontains(try(file("{path}"), ""), "v2.0.0")')
    assert estate.check() == "destructive"


def test_check_of_one_root_shows_it_an_edit_that_another_roots_link_leads_to(box):
    estate = Estate(box)
    box.write({"shared/pin.txt": BACKEND + estate.call, "envs/qa/README.md": ""})
    (box.repo / "envs/qa/main.tf").symlink_to("../../shared/pin.txt")
    estate.sees('strcontains(file("../../shared/pin.txt"), "v2.0.0")')
    assert estate.check() == "destructive"


def test_a_data_file_in_the_extent_is_edited_for_a_unit_outside_it(box):
    box.release("app", "v1.0.0", {"main.tf": "# old"})
    source = box.release("app", "v2.0.0", {"main.tf": ""})
    ref = '${yamldecode(file("../shared/pins.yaml")).app}'
    box.write(
        {
            "shared/pins.yaml": "app: v1.0.0\n",
            "qa/terragrunt.hcl": f'terraform {{\n source = "{source}?ref={ref}"\n}}\n',
        }
    )
    box.write({"dev/main.tf": BACKEND + call(f"{source}?ref=v1.0.0") + READS % "pins.yaml"})
    spec = revision_spec(box, "dev", modules=[f"{source}=v2.0.0"], edit_everything=True, only_in_extent=True)
    assert [change.path for change in revision.preview(spec, box.host).changes] == ["dev/main.tf", "shared/pins.yaml"]


def test_roots_that_link_to_a_file_as_this_one_does_are_not_edited(box):
    box.release("app", "v1.0.0", {"main.tf": "# old"})
    source = box.release("app", "v2.0.0", {"main.tf": ""})
    box.write({"shared/backend.txt": BACKEND})
    for root in "dev", "prod":
        box.write({f"{root}/main.tf": call(f"{source}?ref=v1.0.0")})
        (box.repo / root / "backend.tf").symlink_to("../shared/backend.txt")
    spec = revision_spec(box, "dev", modules=[f"{source}=v2.0.0"], edit_everything=True, only_in_extent=True)
    assert [change.path for change in revision.preview(spec, box.host).changes] == ["dev/main.tf"]


def test_check_of_one_root_counts_another_roots_edited_file_that_a_script_names(box):
    """The script runs only in the apply, so no plan looks for the file."""
    provisioner = 'provisioner "local-exec" {\n command = "sh ${path.module}/deploy.sh"\n}'
    box.write({"envs/dev/deploy.sh": "grep ref= ../workers/workers.tf || true"})
    box.write({"envs/dev/job.tf": data("job", "triggers_replace = timestamp()", provisioner)})
    estate = Estate(box)
    box.write({"envs/workers/workers.tf": BACKEND + estate.call})
    assert estate.check() == "destructive"


def test_an_engine_file_above_the_extent_is_edited(box):
    box.write({"envs/dev/main.tf": BACKEND, "mise.toml": '[tools]\nterraform = "1.9.8"\n', "README.md": ""})
    spec = revision_spec(box, "envs/dev", engine="terraform@1.15.5", edit_everything=True, only_in_extent=True)
    assert [change.path for change in revision.preview(spec, box.host).changes] == ["mise.toml"]


def test_only_the_configuration_in_the_extent_is_edited(box):
    source = box.release("app", "v2.0.0", {"main.tf": ""})
    pinned = BACKEND + call(f"{box.release('app', 'v1.0.0', {'main.tf': '# old'})}?ref=v1.0.0")
    box.write(dict.fromkeys(["dev/main.tf", "dev/inner/main.tf", "prod/main.tf"], pinned))
    spec = revision_spec(box, "dev", modules=[f"{source}=v2.0.0"], edit_everything=True, only_in_extent=True)
    assert [change.path for change in revision.preview(spec, box.host).changes] == ["dev/inner/main.tf", "dev/main.tf"]
