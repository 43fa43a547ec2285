"""What goes into a comparison of a base and a head, and what comes out. All of it is serialisable with msgspec."""

from msgspec import Struct

from runners.errors import RunnerError
from runners.spec import EnvironmentSpec, Patch, Remote, Resolution, RunSpec, Upgrade, UpgradeKind

MOST_FILES = 5_000  # that a head may change
MOST_BYTES = 32 << 20  # in those files, on both sides together


class Incomparable(RunnerError):
    """These two commits cannot be compared, however often it is tried."""


class MergeConflict(Incomparable):
    pass


class Unrelated(Incomparable):
    pass


class AlreadyMerged(Incomparable):
    pass


class TooLarge(Incomparable):
    pass


class ModuleCommit(Struct, frozen=True, kw_only=True):
    """A git module at a branch or commit that need be no release."""

    source: str  # its package, as pins and upgrades name it
    ref: str  # as it was asked for
    commit: str  # what that stood for, once and for all


class ComparisonSpec(Struct, frozen=True, kw_only=True):
    remote: Remote
    other_urls: tuple[str, ...] = ()  # of the same repository, where `remote` is a clone of it
    base: str  # a full commit hash
    head: str = ""  # a full commit hash, which is merged into the base
    modules: tuple[ModuleCommit, ...] = ()  # every pin of these is then pointed at its commit
    environments: tuple[EnvironmentSpec, ...]  # as they are on the base
    # The folders of roots that someone chose not to plan. None stands for all of the base's other roots.
    left_out: tuple[str, ...] | None = ()
    within: str = "."  # roots outside this folder are no concern
    plan_all: bool = False  # take each environment to read every changed file
    resolution: Resolution = Resolution()  # of an earlier build, to be held to
    platforms: tuple[str, ...] = ()


class PinMove(Struct, frozen=True, kw_only=True):
    """One pin or lock file's block, as it is written on each side. A side that lacks it has an empty string."""

    kind: UpgradeKind
    source: str
    old: str
    new: str
    file: str


class Gap(Struct, frozen=True, kw_only=True):
    """A root or a file whose change no plan holds. A comparison that has one does not pass."""

    path: str
    message: str
    is_a_root: bool = True  # if not, nothing says which roots the file bears on


class Survey(Struct, frozen=True, kw_only=True):
    """What a head bears on, from git and the base's modules."""

    changed: tuple[str, ...]  # the paths that the merge changes
    affected: dict[str, str]  # by an affected environment's name, a digest of the files that it reads on both sides
    moves: dict[str, tuple[PinMove, ...]]  # by the same names
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()


class Screening(Struct, frozen=True, kw_only=True):
    """Whether a head moves nothing but versions, to published releases of the same sources."""

    reasons: tuple[str, ...]  # why not, in sentences

    @property
    def only_versions(self) -> bool:
        return not self.reasons


class Comparison(Struct, frozen=True, kw_only=True):
    survey: Survey
    patch: Patch  # with a footprint for each of the spec's environments, in their order
    upgrades: dict[str, tuple[Upgrade, ...]]  # by an affected environment's name; empty for a refactoring

    def runs(self, spec: ComparisonSpec) -> list[RunSpec]:
        """One for each affected environment."""
        return [
            RunSpec(
                remote=spec.remote,
                base_commit=self.patch.base_commit,
                changes=self.patch.changes,
                upgrades=self.upgrades[environment.name],
                environment=environment,
                footprint=footprint,
            )
            for environment, footprint in zip(spec.environments, self.patch.footprints, strict=True)
            if footprint.affected
        ]
