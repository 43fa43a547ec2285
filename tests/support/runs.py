"""Revisions and run specs for a sandbox's repository."""

from runners import revision
from runners.source.upgrades import upgrades_from_options
from runners.spec import EnvironmentSpec, Patch, RevisionSpec, RunSpec
from tests.support.sandbox import Sandbox

RANDOM = "hashicorp/random"
NULL = "hashicorp/null"
PET = 'resource "random_pet" "name" {}\n'
DATA = 'resource "terraform_data" "marker" {}\n'


def call(source: str, name: str = "app") -> str:
    return f'module "{name}" {{\n  source = "{source}"\n}}\n'


def environment(box: Sandbox, path: str, **settings) -> EnvironmentSpec:
    return EnvironmentSpec(name=path, path=path, engine=box.engine, **settings)


def revision_spec(box: Sandbox, *roots, providers=(), modules=(), engine=None, init_upgrade=False, **rest):
    """Commit what is there, and describe an upgrade of these roots, each a path or an EnvironmentSpec."""
    box.commit()
    downgrade = rest.pop("downgrade", False)
    upgrades = upgrades_from_options(providers, modules, engine=engine, init_upgrade=init_upgrade, downgrade=downgrade)
    environments = tuple(environment(box, root) if isinstance(root, str) else root for root in roots)
    return RevisionSpec(remote=box.remote, branch="main", upgrades=upgrades, environments=environments, **rest)


def run_spec(box: Sandbox, spec: RevisionSpec, patch: Patch | None = None) -> RunSpec:
    """For the first environment."""
    patch = patch or revision.build(spec, box.host)
    return RunSpec(
        remote=spec.remote,
        base_commit=patch.base_commit,
        changes=patch.changes,
        upgrades=spec.upgrades,
        environment=spec.environments[0],
        footprint=patch.footprints[0],
    )


def contents(patch: Patch) -> dict[str, str | None]:
    return {change.path: change.content and change.content.decode() for change in patch.changes}
