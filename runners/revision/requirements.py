"""Everything that one side of an environment requires, in its own files and in the remote modules that it calls."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from runners.engine.commands import Commands
from runners.errors import RunnerError
from runners.revision.packages import Packages
from runners.revision.releases import Releases
from runners.source.addresses import SourceKind, module_source, provider_address
from runners.source.constraints import Dialect, exact_version
from runners.source.declarations import Form
from runners.source.modules import Module, Pin, closure
from runners.source.patterns import ANYTHING
from runners.source.targets import is_admitted, is_ahead, is_range, upgrade_for
from runners.source.tree import Tree
from runners.spec import Engine, ModuleRelease, Upgrade, UpgradeKind, Variable

MAX_NESTING = 16


@dataclass(frozen=True)
class Requirement:
    pin: Pin
    via: tuple[Pin, ...] = ()  # the calls that lead to the remote module which holds it; the first is in the repository


@dataclass
class Requirements:
    engine: Engine
    variables: tuple[Variable, ...]
    upgrades: Sequence[Upgrade]
    releases: Releases
    packages: Packages
    upgraded: bool
    use_engine: bool
    found: list[Requirement] = field(default_factory=list)
    ranges: set[ModuleRelease] = field(default_factory=set)  # what the repository's ranges resolve to
    fetched: list[tuple[Tree, str]] = field(default_factory=list)  # each remote module's package, and its folder there
    failures: list[RunnerError] = field(default_factory=list)  # modules that could not be fetched
    unread: set[str] = field(default_factory=set)  # their sources, and those of modules that were passed over
    complete: bool = True

    @cached_property
    def commands(self) -> Commands:
        return self.releases.commands(self.engine, self.variables)

    @cached_property
    def providers(self) -> dict[str, list[Requirement]]:
        """The requirements on each provider, by its full address."""
        providers: dict[str, list[Requirement]] = {}
        for requirement in self.of_kind(UpgradeKind.PROVIDER):
            address = provider_address(requirement.pin.address, self.engine.registry_host)
            providers.setdefault(address, []).append(requirement)
        return providers

    def of_kind(self, kind: UpgradeKind) -> list[Requirement]:
        return [requirement for requirement in self.found if requirement.pin.kind is kind]

    def gather(self, tree: Tree, folder: str, via: tuple[Pin, ...] = ()) -> None:
        if len(via) > MAX_NESTING:
            raise RunnerError(f"{via[0].source} nests more than {MAX_NESTING} remote modules. Look for a cycle.")
        for module in closure(tree, tree.resolve(folder), self.engine.name):
            self.complete &= bool(module.files)
            self.add(module, via)

    def add(self, module: Module, via: tuple[Pin, ...]) -> None:
        """Its own requirements, and those of the remote modules that it calls."""
        self.complete &= not (module.problems or module.computed)
        self.found += (Requirement(pin, via) for pin in (*module.pins, *module.implied))
        for call in (*(pin for pin in module.pins if pin.module), *_archives(module)):
            if package := self.fetch(call, via):
                self.gather(*package, (*via, call))

    def fetch(self, call: Pin, via: tuple[Pin, ...]) -> tuple[Tree, str] | None:
        """The package and the module's folder in it. None leaves the requirements incomplete."""
        package = self._fetch(call, via)
        if package is None:
            self.unread.add(call.source)
            self.complete = False
        else:
            self.fetched.append(package)
        return package

    def _fetch(self, call: Pin, via: tuple[Pin, ...]) -> tuple[Tree, str] | None:
        assert call.module
        if call.obstacle or call.module.subfolder == ANYTHING:
            return None
        try:
            if call.module.kind is SourceKind.GIT:
                return self.packages.from_git(call.module)
            if call.computed or not self.use_engine:
                return None
            if call.module.kind is SourceKind.OTHER:
                return self.packages.from_engine(call.address, "", self.commands)
            source = "//".join(filter(None, [call.module.registry_address, call.module.subfolder]))
            return self.packages.from_engine(source, self._version(call, direct=not via), self.commands)
        except RunnerError as error:
            first = (*via, call)[0]
            self.fail(first, f"module.{call.name}" if call.name else call.source, error)
            return None

    def fail(self, at: Pin, what: str, error: RunnerError) -> None:
        self.failures.append(RunnerError(f"{at.file}:{at.line}: cannot fetch {what}. {error}"))
        self.failures[-1].__cause__ = error

    def _version(self, call: Pin, *, direct: bool) -> str:
        assert call.module
        if not is_range(call):
            return exact_version(call.constraint, Dialect.MODULE) or call.constraint
        version = self.releases.newest_module(call.module, call.constraint, self.commands)
        if not direct:
            return version
        upgrade = upgrade_for(self.upgrades, UpgradeKind.MODULE, call.source)
        # A base above the target would share the upgrade's changes, and they would pass for pre-existing.
        if upgrade and is_admitted(upgrade.target, [call.constraint], Dialect.MODULE):
            version = upgrade.target if self.upgraded or is_ahead(version, upgrade) else version
        self.ranges.add(self.releases.registry_module(call.module, version, self.commands))
        return version


def _archives(module: Module) -> list[Pin]:
    """Calls of archives and buckets, which have no version and so are not among a module's pins."""
    calls = [
        (file.file, entry, entry.source.value, module_source(entry.source.value))
        for file in module.files.values()
        for entry in file.entries
        if entry.form is Form.MODULE and entry.source
    ]
    return [
        Pin(
            kind=UpgradeKind.MODULE,
            source=source.package,
            constraint="",
            file=file,
            line=entry.line,
            name=entry.name,
            address=written,
            module=source,
        )
        for file, entry, written, source in calls
        if source.kind is SourceKind.OTHER
    ]
