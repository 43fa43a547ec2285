"""The CI examples pass their forges' linters, and their commands work in a clone like a job's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.engines import package
from tests.support.heads import propose
from tests.support.manual import PROJECT
from tests.support.runs import DATA

GITHUB, GITLAB = PROJECT / "examples/github-actions.yml", PROJECT / "examples/gitlab-ci.yml"
BIN = Path(sys.executable).parent


def assert_lints(command, example, right, wrong, tmp_path):
    """With one word wrong, it must not."""
    done = subprocess.run([*command, example], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (tmp_path / "wrong.yml").write_text(example.read_text().replace(right, wrong))
    assert subprocess.run([*command, tmp_path / "wrong.yml"], capture_output=True).returncode == 1


def test_the_workflow_passes_actionlint(tmp_path):
    actionlint = package("actionlint", "1.7.12") / "bin/actionlint"
    assert_lints([actionlint], GITHUB, "github.base_ref", "github.base", tmp_path)


def test_the_job_meets_gitlabs_schema(tmp_path):
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci"]
    assert_lints(command, GITLAB, "before_script", "before", tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_the_commands_fail_a_request_that_deletes_a_resource(sandbox, forge):
    sandbox.root_module("app", DATA)
    propose(sandbox, {"app/main.tf": ""})
    job, summary = sandbox.root / "job", sandbox.root / "summary.md"
    sandbox.git("init", "-q", str(job))
    sandbox.git("remote", "add", "origin", sandbox.repo.as_uri(), cwd=job)
    sandbox.git("fetch", "-q", "origin", *(["head"] if forge == "gitlab" else []), cwd=job)
    sandbox.git("checkout", "-q", "--detach", "origin/head", cwd=job)
    sandbox.git("tag", "origin/main", "HEAD", cwd=job)  # git prefers a tag to the branch of that name
    summary.touch()
    if forge == "github":
        script = yaml.safe_load(GITHUB.read_text())["jobs"]["lockstep"]["steps"][-1]["run"]
        env = {"BASE": "main", "GITHUB_STEP_SUMMARY": str(summary)}
    else:
        script = "\n".join(yaml.safe_load(GITLAB.read_text())["lockstep"]["script"])
        env = {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main", "CI_COMMIT_SHA": sandbox.git("rev-parse", "head")}
        env |= {"CI_PROJECT_ID": "1", "CI_MERGE_REQUEST_PROJECT_ID": "1"}
    env |= {"PATH": f"{BIN}{os.pathsep}{sandbox.env['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=job, env=sandbox.env | env, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert "Deletes 1 resource" in done.stdout + summary.read_text()
    if forge == "gitlab":
        in_a_fork = sandbox.env | env | {"CI_PROJECT_ID": "2"}
        done = subprocess.run(["sh", "-ec", script], cwd=job, env=in_a_fork, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (1, "Run this in the target project.\n")
