"""Whether a version is a published release of its source. Each answer is empty, or says why not."""

from collections.abc import Callable, Mapping
from functools import partial

from runners import git
from runners.comparison.difference import Difference
from runners.engine import registry
from runners.engine.cliconfig import CliConfiguration
from runners.engine.commands import Commands
from runners.engine.install import engine_releases
from runners.engine.platforms import unvouched
from runners.errors import RunnerError, TransientError
from runners.source.addresses import ModuleSource, SourceKind, provider_address, reachable_url
from runners.source.constraints import Dialect, InvalidConstraint, clauses, exact_version
from runners.source.engine_entries import VersionEntry
from runners.source.modules import Pin
from runners.source.refs import is_commit, parse_tag
from runners.source.targets import newest_admitted
from runners.source.tree import ancestors
from runners.spec import DEFAULT_ENGINE, ProviderRelease, UpgradeKind
from runners.words import counted


class Published:
    def __init__(self, difference: Difference) -> None:
        self._difference, self._releases, self._host = difference, difference.releases, difference.host

    def pin(self, pin: Pin) -> str:
        if pin.module and pin.module.kind is SourceKind.GIT:
            return _asking(pin.source, partial(self._git_ref, pin.module))
        try:
            clauses(pin.constraint, Dialect(pin.kind))
        except InvalidConstraint:
            return f"{pin.constraint} is not a version or a range of versions."
        if pin.kind.is_a_tool:  # a range installs nothing, but one release is taken for the tool in use
            version = exact_version(pin.constraint, Dialect(pin.kind))
            names = ["terraform", "tofu"] if pin.kind is UpgradeKind.ENGINE else [pin.source]
            return self._tool(names, version) if version else ""
        return _asking(pin.source, partial(self._constraint, pin))

    def tool(self, entry: VersionEntry) -> str:
        if entry.exact:
            return self._tool([entry.engine] if entry.engine else ["terraform", "tofu"], entry.exact)
        return "" if entry.is_range else f"{entry.version.value} is not a version or a range of versions."

    def locked(self, old: ProviderRelease, new: ProviderRelease, file: str) -> str:
        if old.hashes and not new.hashes:
            return f"{new.source} has no checksum left, so nothing would hold it to the published packages."
        known = set(old.hashes) if old.version == new.version else set()
        added = ProviderRelease(new.source, new.version, tuple(each for each in new.hashes if each not in known))
        return _asking(new.source, partial(self._hashes, added, file))

    def _tool(self, names: list[str], version: str) -> str:
        def ask() -> str:
            for name in names:
                if version in self._releases.once(("releases", name), partial(engine_releases, name, self._host)):
                    return ""
            return f"{version} is not a published release of {' or '.join(names)}."

        return _asking(names[0], ask)

    def _git_ref(self, module: ModuleSource) -> str:
        ref, remote = module.ref, self._difference.spec.remote
        tags = self._releases.tags(module.clone_url)
        if is_commit(ref):
            if not any(commit.startswith(ref.lower()) and parse_tag(name) for name, commit in tags.items()):
                return f"The commit {ref} is not that of a version tag of {module.package}."
            if ref in tags:
                return f"{module.package} has a tag named {ref}, which git would take for that commit."
        elif ref not in tags:
            return f"{ref} is not a tag of {module.package}."
        elif not parse_tag(ref):
            return f"The tag {ref} of {module.package} names no version."
        if self._difference.is_own(module) and not self._is_merged(ref, tags):
            return f"{ref} names a commit of this repository that was never merged into the base."
        url = reachable_url(module.clone_url, remote.url)
        branches = self._releases.once(("branches", url), partial(git.remote_branches, url, self._host, remote))
        if module.written_ref in branches:
            return f"{module.package} also has a branch named {module.written_ref}, which git may take in its place."
        return ""

    def _is_merged(self, ref: str, tags: Mapping[str, str]) -> bool:
        """Whoever can push a request's branch can mostly push a tag too."""
        spec = self._difference.spec
        commits = [tags[ref]] if ref in tags else [each for each in tags.values() if each.startswith(ref.lower())]
        return all(git.contains(spec.remote, spec.base, commit, self._host) for commit in set(commits))

    def _constraint(self, pin: Pin) -> str:
        commands = self._commands(pin.file)
        listing: Callable[[str, CliConfiguration], list[str]]
        if pin.module:
            address, listing = pin.module.registry_address, registry.module_versions
        else:
            address, listing = provider_address(pin.address, commands.engine.registry_host), registry.provider_versions
        offered = self._releases.once((address, id(commands)), partial(listing, address, commands.configuration))
        if newest_admitted(offered, [pin.constraint], Dialect(pin.kind)):
            return ""
        return f"No published release of {pin.source} meets {pin.constraint}."

    def _hashes(self, release: ProviderRelease, file: str) -> str:
        commands, address = self._commands(file), release.source
        listing = partial(registry.provider_versions, address, commands.configuration)
        if release.version not in self._releases.once((address, id(commands)), listing):
            return f"{release.version} is not a published release of {address}."
        if foreign := self._releases.once((release, id(commands)), partial(unvouched, release, commands)):
            return (
                f"The registry or mirror of {address} does not vouch for {counted(len(foreign), 'checksum')} of "
                f"{release.version}, such as {foreign[0]}."
            )
        return ""

    def _commands(self, file: str) -> Commands:
        """With the engine and the registry tokens of the environment that is nearest to the file."""
        environments, above = self._difference.spec.environments, list(ancestors(file))
        if not environments:
            return self._releases.commands(DEFAULT_ENGINE, ())
        nearest = next(each for folder in above for each in environments if folder in ancestors(each.path))
        return self._releases.commands(nearest.engine, nearest.variables)


def _asking(source: str, ask: Callable[[], str]) -> str:
    try:
        return ask()
    except TransientError:
        raise
    except RunnerError as error:
        return f"The releases of {source} could not be checked. {error}"
