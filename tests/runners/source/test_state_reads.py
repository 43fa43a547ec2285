import json

import pytest

from runners.source.state_places import unit_key
from runners.source.state_reads import state_reads
from runners.source.states import state_of
from runners.source.tree import Tree


@pytest.fixture
def tree(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return Tree(tmp_path)

    return write


def reading(config, backend="s3", more="", name="net"):
    return f'data "terraform_remote_state" "{name}" {{\n backend = "{backend}"\n config = {config}\n{more}\n}}\n'


def in_bucket(key, **options):
    return reading(f'{{ bucket = "b", key = {key} }}', **options)


def found(tree, workspace="", var_files=(), supplied=()):
    return [each.place or each.problem for each in state_reads(tree, "app", workspace, var_files, supplied)]


S3 = 'backend "s3" {\n bucket = "b"\n key = "net"\n region = "eu-west-1"\n}'
CLOUD = 'cloud {\n organization = "o"\n workspaces { name = "net" }\n}'
PREFIXED = 'backend "remote" {\n organization = "o"\n workspaces { prefix = "net-" }\n}'


@pytest.mark.parametrize(
    ("backend", "workspace", "reader"),
    [
        (S3, "", reading('{ bucket = "b", key = "net", profile = "read-only" }')),
        (S3, "prod", in_bucket('"net"', more='workspace = "prod"')),
        (S3, "prod", in_bucket('"env:/prod/net"')),
        ('backend "gcs" {\n bucket = "b"\n prefix = "net/"\n}', "", reading('{ bucket = "b", prefix = "net" }', "gcs")),
        (CLOUD, "", reading('{ organization = "o", workspaces = { name = "net" } }', "remote")),
        (CLOUD, "", 'data "tfe_outputs" "net" {\n organization = "o"\n workspace = "net"\n}'),
        (PREFIXED, "dev", reading('{ organization = "o", workspaces = { name = "net-dev" } }', "remote")),
        ('backend "local" {}', "", reading('{ path = "${path.module}/../net/terraform.tfstate" }', "local")),
        (
            'backend "local" {}',
            "dev",
            reading('{ path = "../net/terraform.tfstate.d/dev/terraform.tfstate" }', "local"),
        ),
        ('backend "pg" { conn_str = "postgres://a:b@db/x" }', "", reading('{ conn_str = "postgres://db/x" }', "pg")),
    ],
)
def test_a_read_has_the_key_of_the_state_that_it_reads(tree, backend, workspace, reader):
    files = tree({"net/main.tf": f"terraform {{\n{backend}\n}}\n", "app/main.tf": reader})
    (read,) = state_reads(files, "app", "", ())
    assert read.key == state_of(files, "net", workspace, ()).key != ""


def test_another_workspace_is_another_state(tree):
    files = tree({"net/main.tf": f"terraform {{\n{S3}\n}}\n", "app/main.tf": in_bucket('"net"')})
    assert state_reads(files, "app", "", ())[0].key != state_of(files, "net", "prod", ()).key


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip()])
def test_variables_locals_workspaces_modules_and_loops_are_worked_out(tree, saved):
    files = {
        "app/main.tf": 'variable "region" { default = "us" }\nvariable "tier" {}\n'
        'locals { prefix = format("%s/%s", var.region, terraform.workspace) }\n'
        'module "peers" {\n source = "../peers"\n for_each = toset(["a", "b"])\n'
        ' key = "${local.prefix}/${each.key}"\n}\n'
        + in_bucket("var.tier")
        + in_bucket('"never"', name="off", more="count = 0"),
        "app/terraform.tfvars": 'tier = "low"\nregion = "ap"\n',
        "app/prod.tfvars": 'region = "eu"\n',
        "peers/main.tf": 'variable "key" {}\n' + in_bucket("var.key"),
    }
    written = tree({name: saved(text) for name, text in files.items()})
    assert found(written, "prod", ["prod.tfvars"]) == ["s3: b/low", "s3: b/eu/prod/a", "s3: b/eu/prod/b"]
    assert state_reads(written, "app", "", ())[1].address == "module.peers.data.terraform_remote_state.net"


def test_json_and_override_files_count(tree):
    document = {"data": {"terraform_remote_state": {"net": {"backend": "s3", "config": {"bucket": "b", "key": "x"}}}}}
    override = 'data "terraform_remote_state" "net" {\n workspace = "dev"\n}\n'
    files = tree({"app/main.tf.json": json.dumps(document), "app/override.tf": override})
    assert found(files) == ["s3: b/env:/dev/x"]


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ('variable "k" {}\n' + in_bucket("var.k"), {}, "no file gives var.k a value"),
        ('variable "k" { default = "x" }\n' + in_bucket("var.k"), {"supplied": ["k"]}, "TF_VAR_k is known only"),
        ('variable "k" { default = "x" }\n' + in_bucket("var.k"), {"var_files": ["s.tfvars"]}, "app/s.tfvars"),
        ('variable "k" {\n default = "x"\n sensitive = true\n}\n' + in_bucket("var.k"), {}, "var.k is sensitive"),
        ('resource "a_b" "c" {}\n' + in_bucket('try(a_b.c.id, "x")'), {}, "known only in a run"),
        (in_bucket("each.key", more="for_each = data.a.b.names"), {}, "known only in a run"),
        (reading("module.settings.state"), {}, "Its config is not known"),
        (reading('{ bucket = "b" }'), {}, "It names no key"),
        (reading("{}", "swift"), {}, "does not know where"),
    ],
)
def test_a_read_that_is_not_resolved_says_why(tree, text, options, said):
    (problem,) = found(tree({"app/main.tf": text}), **options)
    assert said in problem


@pytest.mark.parametrize(
    "text",
    [
        reading('{ bucket = "b", key = "k", secret_key = "hunter2" }'),
        reading('{ address = "https://ci:hunter2@host/hunter2?token=hunter2", password = "hunter2" }', "http"),
        reading('{ conn_str = "host=db password=hunter2" }', "pg"),
    ],
)
def test_no_credential_is_kept(tree, text):
    (read,) = state_reads(tree({"app/main.tf": text}), "app", "", ())
    assert read.key
    assert "hunter2" not in repr(read)


def test_a_unit_reads_its_dependencies_and_what_its_module_does(tree):
    unit = """
        terraform { source = "../modules//app" }
        dependency "net" { config_path = "../net" }
        dependency "other" { config_path = get_env("OTHER") }
        dependencies { paths = ["../only-ordered"] }
        inputs = { key = "dns" }
    """
    files = tree({"app/terragrunt.hcl": unit, "modules/app/main.tf": 'variable "key" {}\n' + in_bucket("var.key")})
    net, other, dns = state_reads(files, "app", "", ())
    assert (net.key, dns.place) == (unit_key("net"), "s3: b/dns")
    assert "known only in a run" in other.problem


def test_a_unit_reads_what_its_own_and_its_generated_files_do(tree):
    unit = 'terraform { source = "git::https://example.test/app.git?ref=v1" }\n'
    unit += f'generate "more" {{\n path = "more.tf"\n if_exists = "skip"\n contents = <<EOF\n{reading("{}")}EOF\n}}\n'
    files = tree({"app/terragrunt.hcl": unit, "app/dns.tf": in_bucket('"dns"', name="dns")})
    generated, own = state_reads(files, "app", "", ())
    assert (generated.address, bool(generated.problem)) == ("data.terraform_remote_state.net", True)
    assert own.place == "s3: b/dns"
