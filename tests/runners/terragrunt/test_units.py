"""Runs of units, with the real Terragrunt and real engines, behind the wall."""

import json
import shutil
from dataclasses import replace

import httpx
import msgspec
import pytest
from msgspec import structs

from runners.result import HazardKind, Verdict
from runners.run.run import run
from runners.spec import EngineOrigin, ModuleRelease, Resolution, Upgrade, UpgradeKind, Variable, VariableKind
from tests.runners.inputs.test_checkout import POINTER, add_submodule
from tests.support import backends
from tests.support.engines import TERRAFORM, TOFU
from tests.support.remotes import GitServer, ModuleRegistry, self_signed, serve
from tests.support.terragrunt import APP, INCLUDE, NEEDS_NETWORK, NETWORK, terragrunt_binary

slow = pytest.mark.slow
both_engines = pytest.mark.parametrize("units", [TERRAFORM, pytest.param(TOFU, marks=slow)], indirect=True, ids=str)
SERVER = ["terraform_data.server"]
FIXED_INPUT = 'inputs = { vpc_id = "vpc-real" }\n'


def app(units, rest=FIXED_INPUT, *, terraform=""):
    units.add("dev/app", f"{units.catalog}//app?ref=v1.0.0", rest, terraform=terraform)


def upgrade(units, tag="v2.0.0", path="dev/app", **how):
    return units.run(path, module=(units.catalog, "v1.0.0", tag), **how)


def caused(result):
    assert not result.error
    return [finding.address for finding in result.caused]


def hook(script, *, when="before", command="plan"):
    return f'{when}_hook "{command}" {{\ncommands = ["{command}"]\nexecute = ["sh", "-c", {json.dumps(script)}]\n}}\n'


def extra(body, command="plan"):
    return f'extra_arguments "more" {{\ncommands = ["{command}"]\n{body}\n}}\n'


def states(units):
    return {file.name: file.read_bytes() for file in (units.box.root / "states").iterdir()}


@both_engines
def test_a_narrowed_plan_hides_no_replacement_and_nothing_is_written(units):
    narrowing = 'arguments = ["-target=terraform_data.settings"]\nenv_vars = { TF_CLI_ARGS_plan = "-refresh-only" }'
    app(units, NEEDS_NETWORK, terraform=extra(narrowing))
    before = states(units)
    result = upgrade(units)
    assert (caused(result), result.verdict, result.preexisting) == (SERVER, Verdict.DESTRUCTIVE, ())
    assert "Planned without -refresh-only and -target" in result.notes[0]
    assert states(units) == before
    assert not units.box.git("status", "--porcelain", "--ignored")


@both_engines
def test_a_missing_dependency_state_is_an_error_that_no_setting_passes_over(units):
    ignore = 'errors {\n  ignore "all" {\n    ignorable_errors = [".*"]\n  }\n}\n'
    app(units, NEEDS_NETWORK + ignore)
    units.box.state("dev/network").unlink()
    assert "The dependency dev/network has no state" in upgrade(units).error
    assert list(states(units)) == ["dev-app.tfstate"]


def test_a_hook_cannot_have_the_engine_write_a_state(units):
    app(units, terraform=hook("terraform state rm terraform_data.server || true"))
    before = states(units)
    assert "calls `terraform state rm` before the plan" in upgrade(units).error
    assert states(units) == before


def test_a_dependencys_sensitive_output_stays_masked(units):
    app(units, NEEDS_NETWORK.replace("outputs.vpc_id", "outputs.password"))
    log = []
    spec = units.spec("dev/app", module=(units.catalog, "v1.0.0", "v2.0.0"))
    result = run(spec, replace(units.box.host, progress=log.append))
    assert caused(result) == SERVER
    said = msgspec.json.encode([result, log]).decode()
    assert "(sensitive)" in said
    assert "correct-horse" not in said


@slow
@pytest.mark.parametrize("version", ["0.79.3", "0.85.1", "1.0.6"])
def test_each_supported_terragrunt_plans_from_the_real_outputs(units, version):
    terragrunt_binary(version)
    assert upgrade(units, "v1.1.0", terragrunt_version=version).verdict is Verdict.NO_CHANGES
    assert caused(upgrade(units, terragrunt_version=version)) == SERVER
    units.box.state("dev/network").unlink()
    assert "The dependency dev/network has no state" in upgrade(units, terragrunt_version=version).error


@slow
@pytest.mark.parametrize(
    "change",
    [
        ("outputs.vpc_id", "outputs.subnet"),
        ("  config_path", "  skip_outputs = true\n  config_path"),
        ("  config_path", "  enabled = false\n  config_path"),
    ],
    ids=["merged", "skipped", "disabled"],
)
def test_no_mock_in_an_include_stands_in_for_an_output(units, change):
    units.box.write({"shared.inc": NEEDS_NETWORK.replace(*change)})
    app(units, 'include "shared" {\n  path = find_in_parent_folders("shared.inc")\n}\n')
    error = upgrade(units).error
    assert "shared.inc" in error
    assert "Lockstep plans without mock outputs" in error


@slow
@both_engines
def test_a_dependency_without_remote_state_is_read_with_no_provider(units):
    box = units.box
    box.offer("hashicorp/random", "3.6.3")
    main = 'resource "random_pet" "name" {}\nmodule "inner" {\n  source = "./inner"\n}\n' + NETWORK
    box.write({"dev/network/inner/main.tf": "", "dev/network/terragrunt.hcl": ""})
    box.root_module("dev/network", main)
    shutil.rmtree(box.mirror)
    backend = {
        "terraform": {"backend": {"local": {"path": str(box.state("dev/network"))}}},
        "resource": {"random_id": {"a": {}}},
    }
    box.write({"dev/network/backend.tf": "", "dev/network/backend.tf.json": json.dumps(backend)})
    assert caused(upgrade(units)) == SERVER


@slow
def test_a_workspace_that_a_unit_selects_is_used_and_never_created(units):
    folder = units.box.root / "states/workspaces"
    config = f'config = {{ workspace_dir = "{folder}/${{path_relative_to_include()}}" }}'
    root = f'remote_state {{\nbackend = "local"\n{config}\ngenerate = {{ path = "backend.tf", if_exists = "skip" }}\n'
    units.box.write({"root.hcl": f"{root}disable_dependency_optimization = true\n}}\n"})
    for name in "app", "network":
        (folder / f"dev/{name}/blue").mkdir(parents=True)
        units.box.state(f"dev/{name}").rename(folder / f"dev/{name}/blue/terraform.tfstate")
    app(units, NEEDS_NETWORK, terraform=hook("terraform workspace select -or-create blue"))
    source, chosen = f"{units.catalog}//network?ref=v1.0.0", extra('env_vars = { TF_WORKSPACE = "blue" }', "output")
    units.add("dev/network", source, terraform=chosen)
    assert caused(upgrade(units)) == SERVER
    units.add("dev/network", source, terraform=chosen.replace("blue", "green"))
    assert "Reading the state of the dependency dev/network failed" in upgrade(units).error
    assert not list(folder.rglob("green"))


@slow
def test_an_applied_dependency_needs_no_outputs(units):
    state = json.loads(units.box.state("dev/network").read_text())
    units.box.state("dev/network").write_text(json.dumps(state | {"outputs": {}}))
    app(units, NEEDS_NETWORK.replace("dependency.network.outputs.vpc_id", '"vpc-real"'))
    assert upgrade(units, "v1.1.0").verdict is Verdict.NO_CHANGES


@slow
def test_sides_that_saw_different_outputs_are_not_compared(units):
    state = units.box.state("dev/network")

    def apply_meanwhile(line):
        if line.startswith("Planning the upgraded side"):
            state.write_text(state.read_text().replace("vpc-real", "vpc-new"))

    spec = units.spec("dev/app", module=(units.catalog, "v1.0.0", "v2.0.0"))
    result = run(spec, replace(units.box.host, progress=apply_meanwhile))
    assert "The outputs of the dependency dev/network changed during the run" in result.error
    assert result.transient


@slow
@pytest.mark.parametrize(
    ("rest", "terraform"),
    [
        ('exclude {\n  if = true\n  no_run = true\n  actions = ["plan"]\n}\n', ""),
        ('errors {\n  ignore "all" {\n    ignorable_errors = [".*"]\n  }\n}\n', hook("echo broken >&2; exit 1")),
    ],
    ids=["excluded", "ignored"],
)
def test_no_plan_means_no_verdict(units, rest, terraform):
    app(units, FIXED_INPUT + rest, terraform=terraform)
    assert "Terragrunt ended without planning this unit" in upgrade(units, "v1.1.0").error


@slow
def test_what_a_hook_makes_is_planned_and_no_later_hook_undoes_it(units):
    edit = hook("grep -q comment main.tf && sed -i s/small/edited/ main.tf; terraform validate")
    app(units, terraform=edit + hook("git checkout main.tf", when="after").replace("{\n", "{\nrun_on_error = true\n"))
    assert caused(upgrade(units, "v1.1.0")) == SERVER


@slow
def test_a_hook_that_edits_a_downloaded_module_is_refused(units):
    call = f'module "inner" {{\n  source = "{units.catalog}//network?ref=v1.1.0"\n}}\n'
    units.box.write({"dev/app/inner.tf": call})
    app(units, terraform=hook("find .terraform -name main.tf -exec sed -i s/real/x/ {} + || true"))
    assert "A hook changes the modules" in upgrade(units).error


@slow
@both_engines
def test_inputs_arrive_by_every_route_as_terragrunt_gives_them(units):
    names = ["db-name", "from_file", "by_option", "by_variable", "nothing", "top", "read"]
    main = "".join(f'variable "{name}" {{\n  default = "default"\n}}\n' for name in names)
    main += 'variable "list" {\n  type = list(string)\n}\n'
    main += f'resource "terraform_data" "all" {{\n  input = [var.list, var.{", var.".join(names)}]\n}}\n'
    units.box.write({"modules/all/main.tf": main, "dev/shared.tfvars": 'from_file = "file"\nby_option = "beaten"\n'})
    options = """arguments = [
      "-var-file=${get_terragrunt_dir()}/../shared.tfvars", "-var", "by_option=$${a} \\"b\\"", "-var=list=[\\"c\\"]"
    ]
    env_vars = { TF_CLI_ARGS_plan = "-var=by_variable=d", TF_CLI_ARGS_apply = "-var=by_variable=d" }"""
    inputs = """inputs = {
      db-name = "e"
      nothing = null
      top     = get_path_from_repo_root()
      read    = run_cmd("PROGRAM", "run", "--working-dir=../network", "--", "output", "-raw", "vpc_id")
    }
    """.replace("PROGRAM", str(terragrunt_binary()))
    both = extra(options).replace('["plan"]', '["plan", "apply"]')
    units.add("dev/all", "${get_repo_root()}/modules//all", inputs, terraform=both)
    units.apply("dev/all")
    result = units.run("dev/all", edits={"modules/all/main.tf": f"# A comment\n{main}"})
    assert (caused(result), result.verdict) == ([], Verdict.NO_CHANGES)


@slow
def test_code_that_runs_anyway_counts_only_if_its_package_or_its_variables_differ(units):
    main = 'resource "terraform_data" "job" {\n  triggers_replace = timestamp()\n'
    main += '  provisioner "local-exec" {\n    command = "true"\n  }\n}\n'
    for tag, script in ("v1.0.0", "one"), ("v1.1.0", "one"), ("v2.0.0", "two"):
        source = units.box.release("jobs", tag, {"job/main.tf": f"# {tag}\n{main}", "scripts/run.sh": script})
    units.add("dev/job", f"{source}//job?ref=v1.0.0", 'inputs = { unused = "before" }\n')
    units.apply("dev/job")
    harmless = units.run("dev/job", module=(source, "v1.0.0", "v1.1.0"))
    assert harmless.verdict is Verdict.PREEXISTING_ONLY
    assert "scripts/run.sh changes" in units.run("dev/job", module=(source, "v1.0.0", "v2.0.0")).caused[0].reason
    edits = {"dev/job/terragrunt.hcl": (units.box.repo / "dev/job/terragrunt.hcl").read_text().replace("before", "x")}
    assert "TF_VAR_unused" in units.run("dev/job", module=(source, "v1.0.0", "v1.1.0"), edits=edits).caused[0].reason


@slow
def test_a_guard_that_the_units_module_drops_is_a_hazard(units):
    guarded = APP.replace('"settings" {}', '"settings" {\n  lifecycle {\n    prevent_destroy = true\n  }\n}')
    units.box.release("guarded", "v1.0.0", {"main.tf": guarded})
    source = units.box.release("guarded", "v2.0.0", {"main.tf": APP})
    units.add("dev/app", f"{source}//.?ref=v1.0.0", FIXED_INPUT)
    result = units.run("dev/app", module=(source, "v1.0.0", "v2.0.0"))
    assert [hazard.kind for hazard in result.hazards] == [HazardKind.GUARD_REMOVED]


@slow
def test_the_target_must_be_what_terragrunt_fetched(units):
    spec = units.spec("dev/app", module=(units.catalog, "v1.0.0", "v2.0.0"))
    assert "The unit's module is at v1.0.0" in run(structs.replace(spec, changes=()), units.box.host).error
    frozen = Resolution(modules=(ModuleRelease(spec.upgrades[0].source, "v2.0.0", "1" * 40),))
    moved = structs.replace(spec, footprint=structs.replace(spec.footprint, upgraded=frozen))
    assert "has moved from 111111111111" in run(moved, units.box.host).error


@slow
def test_a_source_that_a_variable_chooses_must_lead_to_the_target(units):
    units.box.write({"modules/app/main.tf": APP})
    remote = f'"{units.catalog}//app?ref=${{get_env("RELEASE", "")}}"'
    choice = f'get_env("RELEASE", "") == "" ? "../../modules//app" : {remote}'
    units.add("dev/app", rest=FIXED_INPUT, terraform=f"source = {choice}\n")

    def with_release(release):
        return upgrade(units, variables=(Variable(VariableKind.ENV, "RELEASE", release),))

    assert "Terragrunt chose another" in with_release("").error
    assert "did not take effect" in with_release("v1.0.0").error
    assert caused(with_release("v2.0.0")) == SERVER


@slow
def test_the_working_folder_is_alike_on_both_sides_and_stays_out_of_fingerprints(units):
    main = 'variable "top" {}\nresource "terraform_data" "place" {\n  input = [path.cwd, var.top, uuid()]\n}\n'
    for tag in "v1.0.0", "v2.0.0":
        source = units.box.release("places", tag, {"place/main.tf": f"# {tag}\n{main}"})
    units.add("dev/place", f"{source}//place?ref=v1.0.0", "inputs = { top = get_repo_root() }\n")
    units.apply("dev/place")
    first, second = (units.run("dev/place", module=(source, "v1.0.0", "v2.0.0")) for _ in range(2))
    assert first.verdict is Verdict.PREEXISTING_ONLY
    assert first.preexisting[0].fingerprint == second.preexisting[0].fingerprint


@slow
@pytest.mark.parametrize("version", ["0.79.3", "1.0.6"])
def test_an_error_of_terragrunt_quotes_no_value(units, version):
    terragrunt_binary(version)
    app(units, 'locals {\n  secret = upper("hunter-two")\n}\ninputs = { vpc_id = local.secret.id }\n')
    error = upgrade(units, terragrunt_version=version).error
    assert "terragrunt.hcl" in error
    assert "HUNTER" not in error


@slow
def test_nothing_is_subtracted_where_the_upgrade_is_merged(units):
    units.add("dev/app", f"{units.catalog}//app?ref=v2.0.0", FIXED_INPUT)
    result = upgrade(units)
    assert caused(result) == SERVER
    assert "on the branch already" in result.notes[0]


@slow
@pytest.mark.parametrize("version", ["0.79.3", "1.0.6"])
def test_a_stacks_unit_is_generated_with_the_stack_that_it_depends_on(units, version):
    terragrunt_binary(version)
    box, source = units.box, f'terraform {{\n  source = "{units.catalog}//%s?ref=${{values.release}}"\n}}\n'
    needs = NEEDS_NETWORK.replace("../network", "../../../shared/.terragrunt-stack/network")
    files = {
        "network/terragrunt.hcl": INCLUDE + source % "network",
        "app/terragrunt.hcl": INCLUDE + source % "app" + needs,
    }
    for tag in "v1.0.0", "v3.0.0":
        catalog = box.release(f"units-{version}", tag, files)
    for stack, name in ("shared", "network"), ("service", "app"):
        block = f'source = "{catalog}//{name}?ref=v1.0.0"\npath = "{name}"\nvalues = {{ release = "v1.0.0" }}'
        box.write({f"{stack}/terragrunt.stack.hcl": f'unit "{name}" {{\n{block}\n}}\n'})
        shutil.copy(box.state(f"dev/{name}"), box.root / f"states/{stack}-.terragrunt-stack-{name}.tfstate")
    file, path = "service/terragrunt.stack.hcl", "service/.terragrunt-stack/app"
    spec = units.spec(path, module=(catalog, "v1.0.0", "v3.0.0"), stack_file=file, terragrunt_version=version)
    assert "The stack's source is at v1.0.0" in run(structs.replace(spec, changes=()), box.host).error
    edits = {file: (box.repo / file).read_text().replace('release = "v1.0.0"', 'release = "v2.0.0"')}
    spec = units.spec(path, edits=edits, stack_file=file, terragrunt_version=version)
    spec = structs.replace(spec, upgrades=(Upgrade(UpgradeKind.MODULE, units.catalog, "v2.0.0"),))
    assert caused(run(spec, box.host)) == SERVER
    (box.root / "states/shared-.terragrunt-stack-network.tfstate").unlink()
    assert "The dependency shared/.terragrunt-stack/network has no state" in run(spec, box.host).error


@slow
def test_each_side_has_its_own_terragrunt_and_a_constraint_holds(units):
    terragrunt_binary("0.85.1")
    app(units, FIXED_INPUT + 'terragrunt_version_constraint = ">= 0.80, < 2"\n')
    moved = (Upgrade(UpgradeKind.TERRAGRUNT, "terragrunt", "1.0.6"),)
    spec = structs.replace(units.spec("dev/app", terragrunt_version="0.85.1"), upgrades=moved)
    assert run(spec, units.box.host).verdict is Verdict.NO_CHANGES
    app(units, FIXED_INPUT + 'terragrunt_version_constraint = "< 1.0"\n')
    error = run(structs.replace(spec, base_commit=units.box.commit()), units.box.host).error
    assert "< 1.0" in error
    assert "The base plans without error" in error


@slow
@both_engines
def test_the_engine_comes_from_the_state_that_terragrunt_leads_to(units):
    result = upgrade(units, "v1.1.0", engine=TERRAFORM, engine_origin=EngineOrigin.UNKNOWN)
    assert (result.engine, result.engine_origin) == (str(units.box.engine), EngineOrigin.STATE)


@slow
@pytest.mark.parametrize("version", ["0.79.3", "0.85.1", "1.0.6"])
def test_an_s3_backend_is_only_read_and_no_bucket_is_made(units, version, monkeypatch):
    terragrunt_binary(version)
    with backends.s3() as (url, seen):
        for name in "app", "network":
            key = f"{url}/states/dev/{name}/terraform.tfstate"
            httpx.put(key, content=units.box.state(f"dev/{name}").read_bytes(), headers={"x-amz-acl": "public-read"})
        root = f"""remote_state {{
          backend = "s3"
          config = {{
            bucket = "states"
            key    = "${{path_relative_to_include()}}/terraform.tfstate"
            region = "us-east-1"
            endpoints = {{ s3 = "{url}" }}
            use_path_style = true
            use_lockfile   = true
            skip_credentials_validation = true
            skip_requesting_account_id  = true
          }}
        }}
        generate "backend" {{
          path      = "backend.tf"
          if_exists = "overwrite"
          contents  = "terraform {{\\n  backend \\"s3\\" {{}}\\n}}\\n"
        }}
        """
        if version != "1.0.6":  # they cannot pass a map as an option
            generated = 'backend = "s3"\ngenerate = { path = "backend.tf", if_exists = "overwrite" }'
            root = root.partition('generate "backend"')[0].replace('backend = "s3"', generated)
        variables = {"AWS_ACCESS_KEY_ID": "testing-id", "AWS_SECRET_ACCESS_KEY": "testing-key", "AWS_ENDPOINT_URL": url}
        for name, value in (variables | {"TG_BACKEND_BOOTSTRAP": "true"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(units.box, "host", replace(units.box.host, inherit_environment=True))
        seen.clear()
        units.box.write({"root.hcl": root})
        assert caused(upgrade(units, terragrunt_version=version)) == SERVER
        units.box.write({"root.hcl": root.replace('"states"', '"missing"')})
        assert "dev/network" in upgrade(units, terragrunt_version=version).error
        assert {method for method, _, _ in seen} <= {"GET", "HEAD"}


@slow
def test_the_repositorys_token_serves_a_private_source(units, monkeypatch):
    box = units.box
    with serve(GitServer(box.root, "private-token-77")) as url:
        source = f"git::{url}/git/catalog/.git"
        units.add("dev/app", f"{source}//app?ref=v1.0.0", FIXED_INPUT)
        remote = structs.replace(box.remote, url=f"{url}/repo/.git", token="private-token-77")
        monkeypatch.setattr(box, "remote", remote)
        assert caused(units.run("dev/app", module=(source, "v1.0.0", "v2.0.0"))) == SERVER


@slow
def test_a_source_may_be_the_repository_itself_at_a_tag(units):
    for tag, text in ("own-v1.0.0", APP), ("own-v2.0.0", APP.replace("small", "large")):
        units.box.write({"modules/app/main.tf": text})
        units.box.git("tag", "-f", tag, units.box.commit())
    units.add("dev/app", "git::${get_repo_root()}//modules/app?ref=own-v1.0.0", FIXED_INPUT)
    spec = units.spec("dev/app", module=("git::.", "own-v1.0.0", "own-v2.0.0"))
    assert caused(run(spec, units.box.host)) == SERVER
    assert "The unit's module is at own-v1.0.0" in run(structs.replace(spec, changes=()), units.box.host).error


@slow
def test_a_registry_module_is_planned_at_its_target(units, tmp_path, monkeypatch):
    registry = ModuleRegistry()
    registry.releases["acme/app/null"] = {"1.0.0": APP, "2.0.0": APP.replace("small", "large")}

    def answer(request):
        if request.path == "/.well-known/terraform.json":
            return 200, {"Content-Type": "application/json"}, b'{"modules.v1": "/modules/"}'
        return registry(request)

    certificate = self_signed(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with serve(answer, certificate) as url:
        source = f"{url.removeprefix('https://')}/acme/app/null"
        units.add("dev/app", f"tfr://{source}?version=1.0.0", FIXED_INPUT)
        token = Variable(VariableKind.ENV, "TG_TF_REGISTRY_TOKEN", registry.TOKEN)
        spec = units.spec("dev/app", module=(source, "1.0.0", "2.0.0"), variables=(token,))
        assert caused(run(spec, units.box.host)) == SERVER
        assert "The unit's module is at 1.0.0" in run(structs.replace(spec, changes=()), units.box.host).error


@slow
def test_a_hook_is_behind_the_wall(units):
    key = units.box.home / "secret.key"
    key.parent.mkdir(exist_ok=True)
    key.write_text("key")
    app(units, terraform=hook(f"cat {key}"))
    assert "Permission denied" in upgrade(units).error


@slow
def test_a_unit_passes_beside_a_submodule_and_an_lfs_file_that_cannot_be_fetched(units):
    box = units.box
    box.write({".gitattributes": "*.zip filter=lfs\n", "site/manual.zip": POINTER})
    add_submodule(box, box.repo, "site/theme", "../git/gone", "1" * 40)
    assert caused(upgrade(units)) == SERVER
