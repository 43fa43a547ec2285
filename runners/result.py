"""What comes out of a run. Every text here is already scrubbed of secrets."""

from enum import StrEnum

from msgspec import Struct


class Verdict(StrEnum):
    """From best to worst."""

    NO_CHANGES = "no_changes"
    PREEXISTING_ONLY = "preexisting_only"
    STATE_ONLY = "state_only"
    CHANGES = "changes"
    DESTRUCTIVE = "destructive"
    ERROR = "error"


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"
    READ = "read"
    FORGET = "forget"
    MOVE = "move"
    IMPORT = "import"
    OUTPUT = "output"
    CHECK = "check"


class AttributeChange(Struct, frozen=True, kw_only=True):
    """One path's values, masked and ready to show."""

    path: str
    before: str
    after: str
    forces_replacement: bool = False


class Finding(Struct, frozen=True, kw_only=True, gc=False):
    address: str
    action: Action
    reason: str
    attributes: tuple[AttributeChange, ...] = ()
    previous_address: str | None = None
    blocks: bool = False  # it must be waived before the environment passes
    fingerprint: str = ""  # the same in two runs only if they found the same change; waivers bind to it
    readers: tuple[str, ...] = ()  # of a changed output: the environments that the server knew to read its state
    may_be_read_by: str = ""  # and in words, others with a read that matches no environment


class HazardKind(StrEnum):
    ONE_WAY_STATE = "one_way_state"
    VALUE_REWRITTEN = "value_rewritten"
    ENGINE_CHANGE = "engine_change"
    UNPINNED = "unpinned"
    HASHES_LOST = "hashes_lost"
    TESTS_BROKEN = "tests_broken"
    UNTESTED = "untested"
    GUARD_REMOVED = "guard_removed"


class Hazard(Struct, frozen=True, kw_only=True):
    kind: HazardKind
    message: str
    addresses: tuple[str, ...] = ()
    blocks: bool = False
    fingerprint: str = ""


READING_TYPES = ("terraform_remote_state", "tfe_outputs")  # the data sources that read a state's outputs


class StateRead(Struct, frozen=True, kw_only=True):
    """A data source or a Terragrunt `dependency` that reads another state's outputs."""

    address: str
    key: str = ""  # the same as that of the state or unit which it reads; empty if it is not resolved
    place: str = ""  # of that state, with no credential
    file: str = ""
    line: int = 0
    problem: str = ""  # why it is not resolved


class RunResult(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    passes: bool
    summary: str  # one sentence
    caused: tuple[Finding, ...] = ()
    preexisting: tuple[Finding, ...] = ()
    resolved: tuple[Finding, ...] = ()
    hazards: tuple[Hazard, ...] = ()
    notes: tuple[str, ...] = ()
    error: str = ""  # for the verdict `error`: the cause and the next step
    transient: bool = False  # the error may pass by itself
    engine: str = ""  # the base side's. If it is not the one that was asked for, nothing was planned
    engine_origin: str = ""
    engine_place: str = ""
    state_serial: int | None = None
    state_fingerprint: str = ""
    fingerprint_format: int = 1  # those of two formats cannot be compared. Stored results without it have the first
    reads: tuple[StateRead, ...] = ()  # as its plan made them
    sensitive_outputs: tuple[str, ...] = ()  # the names of those in its stored state

    @classmethod
    def failure(cls, error: str, *, transient: bool = False) -> "RunResult":
        return cls(verdict=Verdict.ERROR, passes=False, summary="No verdict", error=error, transient=transient)
