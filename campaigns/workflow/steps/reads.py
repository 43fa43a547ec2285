"""Storing which states an environment has and reads, as a scan or a plan found them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from campaigns.digests import digest
from campaigns.models import Environment, Read, SensitiveOutput, StateKey, Writer, bulk
from runners.result import StateRead
from runners.source.state_places import IN_THIS_REPOSITORY, OF_A_UNIT

_LONGEST_NAME = 500  # PostgreSQL cannot index a much longer one


@dataclass(frozen=True)
class Found:
    """What a scan found of one environment."""

    state_key: str = ""
    unit_key: str = ""
    reads: Sequence[StateRead] = ()
    sensitive_outputs: Sequence[str] = ()

    def digest(self, branch: str, workspace: str) -> str:
        return digest(self.state_key, self.unit_key, self.reads, self.sensitive_outputs, branch, workspace)


def replace_scanned(found: Sequence[tuple[Environment, Found]]) -> None:
    if not found:
        return
    ids = [environment.pk for environment, _ in found]
    Read.objects.filter(environment__in=ids, is_from_a_plan=False).delete()
    Writer.objects.filter(environment__in=ids).delete()
    reads = [_row(environment, read) for environment, each in found for read in each.reads]
    writers = [
        {"environment_id": environment.pk, "key_id": _stored_key(environment, key), "is_of_a_unit": is_of_a_unit}
        for environment, each in found
        for key, is_of_a_unit in ((each.state_key, False), (each.unit_key, True))
        if key
    ]
    _add_keys([*reads, *writers])
    bulk.insert(Read, reads)
    bulk.insert(Writer, writers)
    add_sensitive_outputs((environment.pk, name) for environment, each in found for name in each.sensitive_outputs)


def add_sensitive_outputs(outputs: Iterable[tuple[int, str]]) -> None:
    """Each is an environment's id and a name."""
    rows = (SensitiveOutput(environment_id=pk, name=_storable(name)[:_LONGEST_NAME]) for pk, name in outputs)
    SensitiveOutput.objects.bulk_create(rows, ignore_conflicts=True)


def replace_planned(environment: Environment, reads: Iterable[StateRead]) -> bool:
    """True if they differ from the last plan's."""
    rows = [_row(environment, read) for read in reads]
    stored = environment.reads.filter(is_from_a_plan=True)
    if rows == list(stored.order_by("pk").values(*_row(environment, StateRead(address="")))):
        return False
    stored.delete()
    _add_keys(rows)
    bulk.insert(Read, rows, is_from_a_plan=True)
    return True


def _row(environment: Environment, read: StateRead) -> bulk.Row:
    texts = {name: _storable(getattr(read, name)) for name in ("address", "place", "file", "problem")}
    key = _stored_key(environment, read.key) if read.key else None
    return {"environment_id": environment.pk, "key_id": key, "line": read.line, **texts}


def _storable(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()[:2000]


def _stored_key(environment: Environment, key: str) -> str:
    if not key.startswith(IN_THIS_REPOSITORY):
        return key
    branch = "" if environment.branch == environment.repository.base_branch else environment.branch
    workspace = (environment.workspace or "default") if key.startswith(OF_A_UNIT) else ""
    return digest(environment.repository_id, branch, workspace, key)


def _add_keys(rows: Iterable[bulk.Row]) -> None:
    keys = {row["key_id"] for row in rows} - {None}
    StateKey.objects.bulk_create(map(StateKey, keys), ignore_conflicts=True)
