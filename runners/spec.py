"""What goes into a runner. Everything here is frozen, and all but `WholePatch` is serialisable with msgspec."""

import re
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple, Self

from msgspec import UNSET, Struct, UnsetType, field

from runners.errors import RunnerError

REGISTRY_HOSTS = {"terraform": "registry.terraform.io", "tofu": "registry.opentofu.org"}
_ENGINE = re.compile(r"(terraform|tofu|opentofu)\s*@\s*v?(\d+\.\d+\.\d+(?:-[a-z0-9.]+)?)", re.ASCII)


class Tool(Struct, frozen=True):
    """An engine or Terragrunt, at an exact version."""

    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


class Engine(Tool, frozen=True):
    @classmethod
    def parse(cls, text: str) -> Self:
        match = _ENGINE.fullmatch(text.strip().lower())
        if not match:
            raise RunnerError(f"{text!r} is not an engine. Write an exact version: terraform@1.15.5 or tofu@1.11.5.")
        return cls(match[1].removeprefix("open"), match[2])

    @property
    def registry_host(self) -> str:
        return REGISTRY_HOSTS[self.name]


DEFAULT_ENGINE = Engine("terraform", "1.15.5")
TERRAGRUNT = "terragrunt"  # its name as a tool, and as the source of a pin or an upgrade
DEFAULT_TERRAGRUNT = "1.0.6"
OLDEST_TERRAGRUNT = "0.79.3"


def stand_in_engine(name: str | None) -> Engine:
    """What fetches an environment's providers until its state has said which engine it uses."""
    return Engine("tofu", "1.11.5") if name == "tofu" else DEFAULT_ENGINE


class EngineOrigin(StrEnum):
    """Where an environment's engine came from."""

    SETTING = "setting"
    FILE = "file"
    SERVICE = "service"  # a workspace of HCP Terraform
    STATE = "state"
    RANGE = "range"
    GUESS = "guess"
    UNKNOWN = "unknown"

    @property
    def is_settled(self) -> bool:
        """If not, every run looks at the state again."""
        return self in (EngineOrigin.SETTING, EngineOrigin.FILE)

    def in_words(self, place: str) -> str:
        return {
            EngineOrigin.SETTING: "named by a person",
            EngineOrigin.FILE: f"from {place}",
            EngineOrigin.SERVICE: f"from {place}",
            EngineOrigin.STATE: "which last wrote the state",
            EngineOrigin.RANGE: f"the newest that {place} admits",
            EngineOrigin.GUESS: "a guess",
            EngineOrigin.UNKNOWN: "until a plan has read the state",
        }[self]


class UpgradeKind(StrEnum):
    PROVIDER = "provider"
    MODULE = "module"
    ENGINE = "engine"
    TERRAGRUNT = "terragrunt"
    INIT_UPGRADE = "init_upgrade"

    @property
    def is_a_tool(self) -> bool:
        return self in (UpgradeKind.ENGINE, UpgradeKind.TERRAGRUNT)


class Upgrade(Struct, frozen=True):
    """A source and its exact target. An engine and Terragrunt go by their names; `init -upgrade` has neither."""

    kind: UpgradeKind
    source: str = ""
    target: str = ""
    downgrade: bool = False

    def __str__(self) -> str:
        return "init -upgrade" if self.kind is UpgradeKind.INIT_UPGRADE else f"{self.source} {self.target}"


class GitHubApp(Struct, frozen=True, kw_only=True):
    api: str
    project: str  # a repository on which it is installed
    id: str
    key: str

    def __repr__(self) -> str:
        return "GitHubApp(...)"


class Committer(Struct, frozen=True, kw_only=True):
    """Who makes a delivered commit. It is no part of a `Remote`, so no run is given the key."""

    email: str = ""  # empty for the host's
    signing_key: str = ""

    def __repr__(self) -> str:
        return "Committer(...)"


class Remote(Struct, frozen=True, kw_only=True):
    """A git remote. Its credentials also serve private modules on the same host."""

    url: str
    username: str = ""
    token: str = ""
    ssh_key: str = ""
    known_hosts: str = ""
    app: GitHubApp | None = None  # its tokens take the place of `username` and `token`

    def __repr__(self) -> str:
        return "Remote(...)"


class VariableKind(StrEnum):
    ENV = "env"
    BACKEND = "backend"
    FILE = "file"


class Variable(Struct, frozen=True):
    """A secret: an environment variable, a backend value, or a file whose name is relative to the root."""

    kind: VariableKind
    name: str
    value: str

    def __repr__(self) -> str:
        return f"Variable({self.kind}, {self.name})"


class RootKind(StrEnum):
    """How an environment is found, pinned and made ready to plan."""

    PLAIN = "plain"
    TERRAGRUNT = "terragrunt"
    HCP = "hcp"


class EnvironmentSpec(Struct, frozen=True, kw_only=True):
    """One state. `path` is relative to the repository, and the files are relative to `path`."""

    name: str
    path: str
    engine: Engine
    kind: RootKind = RootKind.PLAIN
    terragrunt_version: str = ""  # the exact release before the upgrade; empty if the repository names none
    terragrunt_place: str = ""  # the file and line that name it; empty if a person did
    stack_file: str = ""  # the terragrunt.stack.hcl that generates the unit at `path`, relative to the repository
    workspace: str = ""
    branch: str = ""  # the one that it is applied from; empty if the caller does not know
    var_files: tuple[str, ...] = ()
    backend_files: tuple[str, ...] = ()
    backend_values: tuple[tuple[str, str], ...] = ()
    variables: tuple[Variable, ...] = ()
    prepare_command: str = ""  # runs in the root folder of each side, before `init`
    credentials_command: str = ""  # prints more variables, for one run
    sensitive_outputs: tuple[str, ...] = ()  # the names of any known root's, to be masked in the states that it reads
    # The backend's other workspaces that someone has seen to. None if the caller answers for them all.
    known_workspaces: tuple[str, ...] | None = ()
    missing_files: tuple[str, ...] = ()  # those that the caller's own engine would load, and that git does not hold
    engine_origin: EngineOrigin = EngineOrigin.SETTING
    engine_place: str = ""  # the file and line that name the engine, or its range


class ProviderRelease(Struct, frozen=True):
    source: str  # with its registry host
    version: str
    hashes: tuple[str, ...] = ()


class ModuleRelease(Struct, frozen=True):
    package: str
    version: str  # a registry version or a git tag
    commit: str = ""


class Resolution(Struct, frozen=True):
    """Releases that were looked up once. Every later revision and run of the campaign is held to them."""

    providers: tuple[ProviderRelease, ...] = ()
    modules: tuple[ModuleRelease, ...] = ()

    def commits_of(self, upgrade: Upgrade) -> list[str]:
        """The commits of a git module's target, which may be typed without its prefix or its `v`."""
        number = upgrade.target.removeprefix("v")
        ending = re.compile(rf"(?<![\d.]){re.escape(number)}$")
        return [each.commit for each in self.modules if each.package == upgrade.source and ending.search(each.version)]


class SharedReleases(Struct, frozen=True):
    """What the other repositories of a fleet looked up. A build takes from it whatever it needs too."""

    resolution: Resolution = Resolution()
    offers: dict[str, tuple[str, ...]] = {}  # by a registry address, the versions that it had when first asked


class FileChange(Struct, frozen=True, kw_only=True):
    path: str
    content: bytes | None  # the git blob, or a submodule's commit in hex; None deletes the file
    mode: str = "100644"
    diff: str = ""


class AsWritten(Struct, frozen=True, kw_only=True):
    """What a run must know when its changes are someone's own bytes, and not edits toward a target."""

    only_versions: bool  # the changed files that it reads differ in nothing else
    notes: tuple[str, ...] = ()
    untested: tuple[str, ...] = ()  # each keeps it from passing


class Footprint(Struct, frozen=True, kw_only=True):
    """What a revision means for one environment."""

    name: str
    affected: bool  # it uses something that is upgraded, or reads a changed file
    files: tuple[str, ...] = ()  # the changed files that it reads; environments that share one are coupled
    digest: str = ""  # of all that it reads, on both sides; a run stands while this is the same
    # Of the files that the upgraded side reads, which merging the patch leaves the same. Stored patches say "contents".
    contents_digest: str = field(default="", name="contents")
    base: Resolution = Resolution()  # what the base side uses where no committed file says
    upgraded: Resolution = Resolution()
    error: str = ""  # why it cannot be planned; the other environments go on
    # What its lock file loses, in sentences. Left out when there is none, so that stored digests stay the same.
    lost_hashes: tuple[str, ...] | UnsetType = UNSET
    written: AsWritten | UnsetType = UNSET  # only a comparison's has it


class Sighting(Struct, frozen=True, kw_only=True):
    """What one environment's files show of the upgrade. It is no input of a run."""

    reached: tuple[str, ...] = ()  # the sources that are at their targets once the pins are edited, and how
    is_ahead: bool = False  # it is above the target of every upgrade that it uses
    lacks_only_fixes: bool = False  # the changed files that it reads move no pin
    touched: tuple[str, ...] = ()  # those of the spec's `moved_files` that it reads, or read until they were deleted


class LockMove(Struct, frozen=True):
    """What a revision will do to a lock file, as far as a preview knows."""

    path: str
    source: str = ""  # empty where the upgrade names no provider
    old: str = ""
    new: str = ""


class Conflict(Struct, frozen=True, kw_only=True):
    """A constraint that stands in the way of an upgrade."""

    file: str
    line: int
    message: str
    environments: tuple[str, ...] = ()
    remedy: Upgrade | None = None  # what to add to the campaign; its target is empty if a person must choose
    needs: str = ""  # a constraint that the remedy's target must meet


class RevisionSpec(Struct, frozen=True, kw_only=True):
    remote: Remote
    branch: str  # or HEAD, or a full commit hash
    upgrades: tuple[Upgrade, ...]
    environments: tuple[EnvironmentSpec, ...]  # these get edits and lock files
    bystanders: tuple[EnvironmentSpec, ...] = ()  # these get only a footprint, to show coupling
    fixes: tuple[str, ...] = ()  # commits, merged before the pins are edited
    resolution: Resolution = Resolution()
    shared: SharedReleases = SharedReleases()
    platforms: tuple[str, ...] = ()  # whose hashes a moved lock block gets, besides those that it had
    edit_everything: bool = False  # edit pins that no environment reads, as `lockstep bump` does
    only_in_extent: bool = False  # but leave the configuration that these environments' partial checkouts lack
    allow_unused: bool = False  # list an upgrade that nothing here uses in the patch, instead of failing
    moved_files: frozenset[str] = frozenset()  # those that changed on the branch since an earlier revision
    as_written: bool = False  # for a diagnosis of a comparison: the fixes hold the upgrades already


class Patch(Struct, frozen=True, kw_only=True):
    """A revision on one branch: the fixes, the edited pins and the lock files, on top of a base commit."""

    base_commit: str
    changes: tuple[FileChange, ...]
    footprints: tuple[Footprint, ...]
    resolution: Resolution = Resolution()
    offers: dict[str, tuple[str, ...]] = {}  # as in `SharedReleases`: those that it chose the newest from
    conflicts: tuple[Conflict, ...] = ()
    notes: tuple[str, ...] = ()  # pins left alone, and why
    unread: tuple[str, ...] = ()  # remote modules whose own constraints were not looked at
    unused: tuple[Upgrade, ...] = ()  # with `allow_unused`: those that nothing on this branch uses
    sightings: dict[str, Sighting] = {}  # by the environment's name
    lock_moves: tuple[LockMove, ...] = ()  # only a preview has these, in place of changes to lock files


class RunSpec(Struct, frozen=True, kw_only=True):
    remote: Remote
    base_commit: str
    changes: tuple[FileChange, ...]
    upgrades: tuple[Upgrade, ...]
    environment: EnvironmentSpec
    footprint: Footprint

    @property
    def subject(self) -> str:
        """What the run's sentences call the change."""
        return "head" if self.footprint.written and not self.footprint.written.only_versions else "upgrade"


class WholePatch(NamedTuple):
    """For a run whose spec holds only some of the changes. The rest are loaded only if they are needed."""

    digest: str  # of every change's path, mode and content
    changes: Callable[[], Sequence[FileChange]]
