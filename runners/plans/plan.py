"""A typed plan: its entries, the state that it started from, and the secrets that it holds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Raw

from runners.errors import RunnerError
from runners.plans import documents
from runners.plans.addresses import BlockAddress, block_of, split
from runners.plans.entries import Entry, EntryKey, list_entries, marks
from runners.plans.plan_json import Check, Document, Header, StateModule, StateResource
from runners.plans.state import Object, ObjectKey
from runners.plans.values import Steps, at, decode
from runners.result import READING_TYPES, Action


@dataclass(frozen=True, kw_only=True, repr=False)
class Plan:
    entries: dict[EntryKey, Entry] = field(default_factory=dict)
    managed: dict[ObjectKey, Object] = field(default_factory=dict)  # the prior state, by address before any move
    data: dict[str, Raw] = field(default_factory=dict)  # what the data sources returned
    reading: dict[str, Object] = field(default_factory=dict)  # those of them that read other states
    undecided: tuple[str, ...] = ()  # the blocks with a condition that only the apply can judge
    variables: dict[str, Any] = field(default_factory=dict)
    secrets: list[Any] = field(default_factory=list)  # the values that are marked sensitive

    @cached_property
    def moves(self) -> dict[str, str]:
        """The new address of each instance that moves, by its old one."""
        return {e.previous_address: e.address for e in self.entries.values() if e.action is Action.MOVE}

    @cached_property
    def arrivals(self) -> dict[BlockAddress, list[tuple[str, str]]]:
        """The moves into each block, as old and new addresses."""
        found = defaultdict(list)
        for old, new in sorted(self.moves.items()):
            found[block_of(new)].append((old, new))
        return dict(found)

    @cached_property
    def managed_by_block(self) -> dict[BlockAddress, list[ObjectKey]]:
        found = defaultdict(list)
        for key in self.managed:
            found[block_of(self.moves.get(key[0], key[0]))].append(key)
        return dict(found)

    @cached_property
    def data_by_block(self) -> dict[BlockAddress, dict[str, list[str]]]:
        """The addresses of each data source's instances, by module instance."""
        found: dict[BlockAddress, dict[str, list[str]]] = {}
        for address in self.data:
            found.setdefault(block_of(address), {}).setdefault(split(address)[0], []).append(address)
        return found


def read_plan(path: Path) -> Plan:
    """Read the output of `show -json`, refusing a plan that proves nothing."""
    return parse_plan(documents.read(path, "plan"))


def parse_plan(data: documents.Data) -> Plan:
    return plan_of(_decode(data))


def plan_of(document: Document) -> Plan:
    if document.errored:
        raise RunnerError("The plan ended with an error, so it does not list every change. Read the log for the cause.")
    if not document.complete or document.deferred_changes:
        raise RunnerError(
            "The plan is not complete: the engine left some changes for a later plan. "
            "Apply what the base still has to apply, and plan again."
        )
    entries = {entry.key: entry for entry in list_entries(document)}
    origins = {entry.address: entry.previous_address for entry in entries.values() if entry.action is Action.MOVE}
    prior = list(_resources(document.prior_state.values.root_module))
    return Plan(
        entries=entries,
        managed={
            (origins.get(r.address, r.address), r.deposed_key): Object(r.type, r.schema_version, r.values.copy())
            for r in prior
            if r.mode == "managed"
        },
        data={r.address: r.values.copy() for r in prior if r.mode == "data"},
        reading={r.address: Object(r.type, 0, r.values.copy()) for r in prior if r.type in READING_TYPES},
        undecided=tuple(check.address.to_display for check in document.checks if _is_undecided(check)),
        variables={name: decode(variable.value) for name, variable in document.variables.items()},
        secrets=list(_secrets(document, prior)),
    )


def _decode(data: documents.Data) -> Document:
    try:
        document = documents.parse(data, Document, "plan")
    except RunnerError:
        _check_format(documents.parse(data, Header, "plan"))
        raise
    _check_format(document)
    return document


def _check_format(header: Header) -> None:
    if header.format_version.partition(".")[0] != "1":
        raise RunnerError(
            f"The plan has format version {header.format_version}, and Lockstep reads only 1.x. "
            "Use an engine from 1.1 on, or upgrade Lockstep if the engine is newer than it."
        )


def _is_undecided(check: Check) -> bool:
    return any(each.status == "unknown" for each in (check, *check.instances))


def _resources(module: StateModule) -> Iterator[StateResource]:
    yield from module.resources
    for child in module.child_modules:
        yield from _resources(child)


def _secrets(document: Document, prior: list[StateResource]) -> Iterator[Any]:
    for name, declaration in document.configuration.root_module.variables.items():
        if declaration.sensitive and name in document.variables:
            yield decode(document.variables[name].value)
    for resource in prior:
        if paths := marks(resource.sensitive_values):
            yield from _values_at(paths, resource.values)
    resources = (*document.resource_changes, *document.resource_drift)
    for change in (*(resource.change for resource in resources), *document.output_changes.values()):
        if paths := marks(change.before_sensitive):
            yield from _values_at(paths, change.before)
        if change.before_sensitive != change.after_sensitive:
            yield from _values_at(marks(change.after_sensitive), change.after)
        elif paths and change.before != change.after:
            yield from _values_at(paths, change.after)


def _values_at(paths: frozenset[Steps], values: Raw) -> list[Any]:
    value = decode(values)
    return [at(value, path) for path in paths]
