"""Lockstep's requests and the stand-ins' answers, against the API descriptions that GitHub and GitLab publish."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import msgspec
import pytest
import yaml
from openapi_schema_validator import OAS30Validator

from campaigns.delivery.forges import comments, github
from campaigns.delivery.forges.pulls import Pull
from runners import github_app
from runners.host.locks import exclusive
from tests.campaigns.delivery.forges import walks
from tests.support import forges
from tests.support.engines import CACHE

pytestmark = pytest.mark.slow
OCTOKIT = "23.0.2"


class Description:
    def __init__(self, document, prefix=""):
        self.document, self.prefix = document, prefix

    def resolved(self, node):
        while "$ref" in node:
            path, node = node["$ref"].split("/")[1:], self.document
            for name in path:
                node = node[name]
        return node

    def operation(self, method, path):
        """The one whose path has the fewest placeholders."""
        for template in sorted(self.document["paths"], key=lambda each: each.count("{")):
            pattern = "[^/]+".join(map(re.escape, re.split(r"\{.*?\}", template)))
            if re.fullmatch(pattern, self.prefix + path) and method.lower() in self.document["paths"][template]:
                return self.document["paths"][template][method.lower()]
        return None

    def parameters(self, operation, place):
        found = map(self.resolved, operation.get("parameters", []))
        return {each["name"]: each for each in found if each["in"] == place}

    def unnamed(self, value, schema):
        """The fields of the value, at any depth, that the schema does not name."""
        schema = self.resolved(schema)
        if isinstance(value, list):
            return [name for item in value for name in self.unnamed(item, schema.get("items", schema))]
        if not isinstance(value, dict):
            return []
        choices = [self.resolved(each) for key in ("oneOf", "anyOf", "allOf") for each in schema.get(key, [])]
        named = {name: inner for each in (*choices, schema) for name, inner in each.get("properties", {}).items()}
        inner = [found for name in value.keys() & named.keys() for found in self.unnamed(value[name], named[name])]
        return [*(value.keys() - named.keys()), *inner]

    def faults(self, value, schema, *, in_part=False):
        """A stand-in's answer is `in_part`: it has only the fields that matter to Lockstep."""

        def real(errors):
            for error in errors:
                # GitHub does not list null among the values of a field that may be null.
                is_null = error.instance is None and error.schema.get("nullable")
                is_excused = is_null or (in_part and error.validator == "required")
                if not is_excused and (not error.context or any(real(error.context))):
                    yield error.message

        validator = OAS30Validator({**schema, "components": self.document.get("components", {})})
        return [*real(validator.iter_errors(value)), *self.unnamed(value, schema)]


@pytest.fixture(scope="module")
def of_github():
    archive = CACHE / f"octokit-openapi-{OCTOKIT}.tgz"
    with exclusive(archive):
        if not archive.exists():
            if not shutil.which("npm"):
                pytest.skip("GitHub's description is fetched with npm.")
            subprocess.run(["npm", "pack", "--silent", f"@octokit/openapi@{OCTOKIT}"], cwd=CACHE, check=True)
    with tarfile.open(archive) as files:
        member = next(each for each in files if each.name == "package/generated/api.github.com.json")
        return Description(json.load(files.extractfile(member)))


@pytest.fixture(scope="module")
def of_gitlab():
    if "GITLAB_OPENAPI" not in os.environ:
        pytest.skip("Set GITLAB_OPENAPI to a copy of doc/api/openapi/openapi_v2.yaml from GitLab's repository.")
    return Description(yaml.load(Path(os.environ["GITLAB_OPENAPI"]).read_text(), yaml.CSafeLoader), "/api/v4")


def exchanges(stand_in):
    """Each request of every walk, with its answer. Together they use every route of the stand-in."""
    found = []
    for identity in (each for kind, each in walks.IDENTITIES if kind is stand_in):
        for walk in walks.WALKS:
            with stand_in() as server:
                walk(server, identity(server))
            for (method, path, body), (status, answer) in zip(server.requests, server.answers, strict=True):
                url = urlsplit(path)
                found.append(
                    (method, url.path.removeprefix(server.prefix), dict(parse_qsl(url.query)), body, status, answer)
                )
    for verb, template, *_ in map(str.split, stand_in.routes.strip().splitlines()):
        pattern = template.replace("~", stand_in.project).replace("*", "[^/]+")
        assert any(method == verb and re.fullmatch(pattern, path) for method, path, *_ in found), template
    return found


def json_of(described):
    return described["content"]["application/json"]


def test_github(of_github):
    for method, path, query, body, status, answer in exchanges(forges.GitHub):
        operation = of_github.operation(method, path)
        assert operation, (method, path)
        parameters = of_github.parameters(operation, "query")
        for name, value in query.items():
            assert not of_github.faults(int(value) if value.isdigit() else value, parameters[name]["schema"]), path
        if body is not None:
            assert not of_github.faults(body, json_of(operation["requestBody"])["schema"]), path
        if status < 300 or status in (304, 405, 409):
            assert str(status) in operation["responses"], path
        if status < 300:
            schema = json_of(of_github.resolved(operation["responses"][str(status)]))["schema"]
            assert not of_github.faults(answer, schema, in_part=True), path


def test_the_check_notices_a_wrong_name_type_or_value(of_github):
    schema = json_of(of_github.operation("POST", "/repos/a/b/statuses/c")["requestBody"])["schema"]
    for body in {}, {"state": "failed"}, {"state": "success", "name": "a"}, {"state": "success", "context": 1}:
        assert of_github.faults(body, schema)


@pytest.mark.parametrize(
    ("method", "path", "shape"),
    [
        ("GET", "/repos/a/b", github._Repository),
        ("GET", "/repos/a/b/branches/main", github._Branch),
        ("GET", "/repos/a/b/pulls", list[Pull]),
        ("GET", "/repos/a/b/pulls/1", Pull),
        ("POST", "/repos/a/b/pulls", Pull),
        ("GET", "/repos/a/b/issues/1/comments", list[comments.Comment]),
        ("GET", "/repos/a/b/commits/c/status", github._Statuses),
        ("GET", "/repos/a/b/commits/c/statuses", list[github._Status]),
        ("GET", "/repos/a/b/commits/c/check-runs", github._CheckRuns),
        ("GET", "/user", comments.Account),
        ("GET", "/repos/a/b/installation", github_app._Found),
        ("POST", "/app/installations/1/access_tokens", github_app._Token),
    ],
)
def test_githubs_own_examples_are_read(of_github, method, path, shape):
    answer = of_github.resolved(of_github.operation(method, path)["responses"]["200" if method == "GET" else "201"])
    for example in json_of(answer)["examples"].values():
        assert msgspec.convert(of_github.resolved(example)["value"], shape)


def test_gitlab(of_gitlab):
    """Its description calls most fields of an answer strings, whatever they are, so only their names are checked."""
    for method, path, query, body, status, answer in exchanges(forges.GitLab):
        operation = of_gitlab.operation(method, path)
        if not operation:
            assert path == "/user" or "/notes" in path
            continue
        parameters = of_gitlab.parameters(operation, "query")
        for name, value in query.items():
            assert value in parameters[name].get("enum", [value]), path
        if body is not None:
            (parameter,) = of_gitlab.parameters(operation, "body").values()
            assert not of_gitlab.faults(body, of_gitlab.resolved(parameter["schema"])), path
        if status < 300:
            schema = next(each["schema"] for code, each in operation["responses"].items() if code.startswith("2"))
            assert not of_gitlab.unnamed(answer, schema), path
