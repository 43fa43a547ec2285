"""Which heads move nothing but versions, and the near misses."""

import pytest

from runners import comparison
from runners.errors import TransientError
from tests.support.heads import BACKEND, change, comparison_spec, on_head, propose
from tests.support.runs import DATA, PET, RANDOM, call
from tests.support.sandbox import Sandbox, required_providers
from tests.support.units import local_values, source

MAIN, VERSIONS, UNIT, LOCK = "app/main.tf", "app/versions.tf", "unit/terragrunt.hcl", "app/.terraform.lock.hcl"
MORE = "It changes more in"


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    """A git module's folder, and the commit of each of its refs."""
    box, commits = Sandbox(tmp_path_factory.mktemp("module")), {}
    folder = box.root / "git/app"
    for tag in "v1.0.0", "v1.1.0", "v1.2.0", "stable", "untagged":
        box.release("app", tag, {"main.tf": f"{DATA}# {tag}\n"})
        commits[tag] = box.git("rev-parse", "HEAD", cwd=folder)
    box.git("tag", "-d", "untagged", cwd=folder)
    for branch in "v1.2.0", "v1.3.0":
        box.git("branch", branch, cwd=folder)
    return folder, commits


@pytest.fixture
def box(sandbox, module, offer):
    offer(RANDOM, "3.6.3", "3.9.0")
    address = f"git::file://{module[0]}"
    files = {
        MAIN: BACKEND + call(f"{address}?ref=v1.0.0") + 'resource "terraform_data" "a" {\n  input = "7.7.7"\n}\n',
        "app/commit.tf": f'module "held" {{\r\n  source = "{address}?ref={module[1]["v1.0.0"]}" # v1.0.0\r\n}}\r\n',
        VERSIONS: required_providers({RANDOM: "3.6.3"}),
        "app/run.sh": "true\n",
        UNIT: local_values(ref='"v1.0.0"') + source(f"{address}?ref=${{local.ref}}"),
        ".terraform-version": "1.15.4\n",
    }
    change(sandbox, files)
    return sandbox


def reasons(box):
    return " ".join(comparison.screen(comparison_spec(box), box.host).reasons)


def test_pins_of_every_kind_may_move_to_published_releases(box, module):
    commits = module[1]
    with on_head(box):
        change(box, {"app/commit.tf": (f'{commits["v1.0.0"]}" # v1.0.0', f'{commits["v1.1.0"]}" # v1.1.0')})
        change(box, dict.fromkeys((MAIN, UNIT), ("v1.0.0", "v1.1.0")))
        change(box, {VERSIONS: ("3.6.3", "~> 3.9"), ".terraform-version": f"{box.engine.version}\n"})
    assert reasons(box) == ""


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({MAIN: ("7.7.7", "7.7.8")}, MORE),
        ({MAIN: ('v1.0.0"', 'v1.1.0"\n  count = 0')}, MORE),
        ({MAIN: ("app?ref=v1.0.0", "app//other?ref=v1.1.0")}, MORE),
        ({MAIN: ("app?ref=v1.0.0", "fork?ref=v1.1.0")}, MORE),
        ({MAIN: ("v1.0.0", "v1.1.0&sshkey=abc")}, MORE),
        ({MAIN: ("v1.0.0", "main")}, "main is not a tag"),
        ({MAIN: ("v1.0.0", "v1.3.0")}, "v1.3.0 is not a tag"),
        ({MAIN: ("v1.0.0", "v1.2.0")}, "also has a branch named v1.2.0"),
        ({MAIN: ("v1.0.0", "stable")}, "names no version"),
        ({VERSIONS: ("hashicorp/random", "someone/random")}, MORE),
        ({VERSIONS: ("3.6.3", "3.7.7")}, "No published release"),
        ({UNIT: ('"v1.0.0"', '"${run_cmd("echo", "v1.1.0")}"')}, MORE),
        ({UNIT: ("v1.0.0", "main")}, "main is not a tag"),
        ({".terraform-version": "1.99.0\n"}, "not a published release"),
        ({"app/run.sh": None}, "It deletes app/run.sh"),
        ({"app/run.sh": "-> main.tf"}, "It changes the symlink"),
        ({"app/new.tf": "", MAIN: ("v1.0.0", "v1.1.0")}, "It adds app/new.tf"),
    ],
)
def test_a_near_miss_says_why_it_must_wait(box, files, reason):
    propose(box, files)
    assert reason in reasons(box)


def test_a_commit_must_be_a_tags_whatever_its_comment_says(box, module):
    commits = module[1]
    propose(box, {"app/commit.tf": (f'{commits["v1.0.0"]}" # v1.0.0', f'{commits["untagged"]}" # v1.1.0')})
    assert "is not that of a version tag" in reasons(box)


def test_a_tag_of_the_repository_itself_must_have_been_merged(box):
    change(box, {"app/own.tf": call(f"git::file://{box.repo}//lib?ref=v5.0.0", "own"), "lib/main.tf": DATA})
    box.git("tag", "v5.1.0", box.commit())
    propose(box, {"lib/main.tf": ""})
    box.git("tag", "v5.2.0", "head")
    for ref in "v5.2.0", box.git("rev-parse", "v5.2.0"):
        propose(box, {"app/own.tf": ("v5.0.0", ref)})
        assert "never merged into the base" in reasons(box)
    propose(box, {"app/own.tf": ("v5.0.0", "v5.1.0")})
    assert reasons(box) == ""


def test_a_mode_is_no_version(box):
    with on_head(box):
        change(box, {MAIN: ("v1.0.0", "v1.1.0")})
        (box.repo / MAIN).chmod(0o755)
    assert reasons(box) == f"It changes the mode of {MAIN}."


@pytest.mark.parametrize(
    "use",
    [
        'inputs = { a = run_cmd("sh", "-c", "echo ${local.ref}") }\n',
        'generate "a" {\n  path = "a.tf"\n  if_exists = "skip"\n  contents = <<E\n'
        'module "a" {\n  source = "git::https://example.test/${local.ref}.git?ref=v1.0.0"\n}\nE\n}\n',
    ],
)
def test_a_version_that_a_unit_also_uses_otherwise_runs_nothing_and_names_no_other_source(box, use):
    mark = box.root / "ran"
    change(box, {UNIT: (box.repo / UNIT).read_text() + use})
    propose(box, {UNIT: ('ref = "v1.0.0"', f'ref = "v1.1.0 >{mark}"')})
    assert reasons(box)
    assert not mark.exists()


def test_a_registry_module_must_be_published_and_a_dead_registry_passes_nothing(box, registry, token):
    address = f"{registry.HOST}/acme/app/aws"
    registry.releases["acme/app/aws"] = {"1.0.0": DATA, "1.1.0": DATA}
    change(box, {"app/registry.tf": f'module "r" {{\n  source  = "{address}"\n  version = "1.0.0"\n}}\n'})
    propose(box, {"app/registry.tf": ("1.0.0", "1.2.0")})
    assert "No published release" in reasons(box)
    propose(box, {"app/registry.tf": ("1.0.0", "1.1.0")})
    assert reasons(box) == ""
    registry.trouble = 503, {}
    with pytest.raises(TransientError):
        reasons(box)


def test_a_locks_hashes_must_be_the_sources_own(sandbox):
    box = sandbox
    box.offer(RANDOM, "3.6.3", "3.9.0")
    box.root_module("app", PET, providers={RANDOM: ">= 3.6"}, locked={RANDOM: "3.6.3"}, apply=False)
    with on_head(box):
        box.terraform("app", "init", "-upgrade")
        moved = (box.repo / LOCK).read_text()
    assert reasons(box) == ""
    for lock, reason in {
        moved.replace("hashes = [", f'hashes = [\n    "h1:{"A" * 43}=",'): "does not vouch for 1 checksum",
        moved.replace("3.9.0", "3.9.1"): "3.9.1 is not a published release",
        moved.replace("registry.terraform.io", "registry.example.test"): MORE,
        moved + moved.replace("random", "null"): MORE,
    }.items():
        propose(box, {LOCK: lock})
        assert reason in reasons(box)
    propose(box, {LOCK: moved[: moved.index("  hashes")] + "}\n"})
    assert "has no checksum" in reasons(box)
