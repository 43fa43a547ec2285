"""The releases that a provider, a module or an engine can be upgraded to."""

import os
from collections.abc import Iterable
from pathlib import Path

from runners import git
from runners.engine import conda, registry
from runners.engine.cliconfig import read_configuration
from runners.engine.environment import engine_environment
from runners.engine.install import PACKAGES
from runners.errors import RunnerError
from runners.host import Host
from runners.source.addresses import SourceKind, module_source, provider_address
from runners.source.constraints import Version
from runners.source.refs import parse_tag
from runners.spec import Engine, Remote, UpgradeKind, Variable


def available_versions(
    kind: UpgradeKind,
    source: str,
    *,
    engine: Engine,
    host: Host,
    remote: Remote | None = None,
    variables: Iterable[Variable] = (),
) -> list[str]:
    """Oldest first, prereleases included. Raises TransientError if the source is down or limits the rate.

    A module's `source` may be spelled in any way. A git module gives its version tags as they are written, those of
    every prefix together, and is asked with the credentials of `remote`. `variables` may hold TF_TOKEN_* values.
    """
    if kind is UpgradeKind.ENGINE:
        return _engine_versions(source, host)
    module = module_source(source) if kind is UpgradeKind.MODULE else None
    if module and module.kind is SourceKind.GIT:
        tags = filter(None, map(parse_tag, git.remote_tags(module.clone_url, host, remote)))
        return [str(tag) for tag in sorted(tags, key=lambda tag: tag.version) if tag.is_release]
    configuration = read_configuration(engine, engine_environment(variables, host))
    if module is None:
        return registry.provider_versions(provider_address(source, engine.registry_host), configuration)
    if module.kind is not SourceKind.REGISTRY:
        raise RunnerError(f"{module.package} is not a registry or git module, so it has no releases to list.")
    return registry.module_versions(module.package, configuration)


def _engine_versions(name: str, host: Host) -> list[str]:
    """Those on PATH or installed already, and those that could be installed."""
    package = PACKAGES[name]
    programs = (path for folder in os.get_exec_path() for path in Path(folder).glob(f"{name}-[0-9]*"))
    found = {program.name.removeprefix(f"{name}-") for program in programs}
    found |= {
        mark.parent.name.removeprefix(f"{package}-") for mark in host.home.glob(f"packages/{package}-*/.installed")
    }
    if os.environ.get("LOCKSTEP_LIST_ENGINES", "").strip().lower() != "installed":
        found |= conda.package_versions(package, host.home)
    return sorted(filter(Version.maybe, found), key=Version.parse)
