"""What `init` installed, by the engine's own records."""

from dataclasses import KW_ONLY, dataclass

from runners.source.addresses import ModuleSource
from runners.source.lockfile import Locked
from runners.source.modules import Pin


@dataclass(frozen=True)
class InstalledModule:
    key: str
    source: ModuleSource
    version: str  # of a registry module
    dir: str  # relative to the root
    _: KW_ONLY
    direct: bool  # the repository calls it, not another remote module
    commit: str = ""

    @property
    def address(self) -> str:
        return ".".join(f"module.{name}" for name in self.key.split("."))


@dataclass(frozen=True)
class Installed:
    providers: tuple[Locked, ...]
    modules: tuple[InstalledModule, ...]
    held: tuple[tuple[Pin, str], ...]
