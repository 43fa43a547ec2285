"""A writer's sensitive output, which `terraform_remote_state` hands to a reader without its mark."""

import json

from click.testing import CliRunner

from campaigns.cli.main import main
from campaigns.models import LogChunk, Run
from runners.source import sensitive_outputs
from runners.source.tree import Tree

WRITER = """
variable "word" { default = "first-horse-battery" }
output "login" {
  value     = var.word
  sensitive = true
}
output "region" { value = "eu-west-9" }
"""
READER = """
data "terraform_remote_state" "db" {{
  backend = "local"
  config  = {{ path = "{}" }}
}}
module "app" {{
  source = "{}?ref=v1.0.0"
  db     = data.terraform_remote_state.db.outputs
}}
"""
APP = 'variable "db" {}\nresource "terraform_data" "app" {\n  input = "${var.db.login} in ${var.db.region}"\n}\n'
KEYED = 'resource "terraform_data" "user" {\n  for_each = toset([var.db.login])\n}\n'


def test_a_readers_findings_errors_and_log_mask_it_and_show_the_other_outputs(inline):
    box = inline.box
    source = box.release("app", "v1.0.0", {"main.tf": APP})
    box.release("app", "v2.0.0", {"main.tf": APP.replace(" in ", " at ") + KEYED})
    box.root_module("db", WRITER)
    box.root_module("dev", READER.format(box.state("db"), source))
    # The reader's state has the first value, and only its plans have the second.
    box.state("db").write_text(box.state("db").read_text().replace("first-horse", "second-horse"))
    box.write({".terraform-version": box.engine.version})
    box.commit()
    inline.add_repository()
    inline.start(modules=[f"{source}=v2.0.0"])
    found, log = Run.objects.get().content, LogChunk.objects.get().text
    assert "(sensitive) in eu-west-9" in found
    assert "(sensitive) at eu-west-9" in found
    assert "terraform_data.user[...]: Plan to create" in log
    assert "horse" not in found + log

    # With both sides broken, no finished plan shows the second value.
    box.write({"dev/broken.tf": 'output "port" { value = tonumber(data.terraform_remote_state.db.outputs.login) }\n'})
    box.commit()
    said = CliRunner().invoke(main, ["check", str(box.repo), "--env=dev", f"--module={source}=v2.0.0", "--json"]).output
    assert 'cannot convert \\"(sensitive)\\"' in said
    assert "horse" not in said


def test_names_are_found_in_json_and_in_a_units_local_source_and_generated_files(tmp_path):
    generated = 'output "made" {\n  value = 1\n  sensitive = true\n}\n'
    files = {
        "module/main.tf": WRITER + 'output "plain" {\n  value = 1\n  sensitive = false\n}\n',
        "module/more.tf.json": json.dumps({"output": {"key": {"value": 1, "sensitive": True}}}),
        "unit/terragrunt.hcl": 'terraform {\n  source = "../module"\n}\n'
        f'generate "it" {{\n  path = "it.tf"\n  if_exists = "overwrite"\n  contents = <<EOT\n{generated}EOT\n}}\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sensitive_outputs.of_root(Tree(tmp_path), "unit") == ["key", "login", "made"]
    assert sensitive_outputs.in_repository(Tree(tmp_path)) == ("key", "login")
