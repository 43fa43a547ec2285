"""The state file's own format, as `state pull` prints it and as a plan file holds it."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from runners.errors import RunnerError
from runners.plans import documents
from runners.plans.state_json import NULL, Instance, StateFile
from runners.plans.values import at, decode, same, without_nulls, without_type
from runners.result import READING_TYPES

ObjectKey = tuple[str, str]  # an instance's address, and the key of a deposed object or ""


class Object(Struct, frozen=True, gc=False):
    """One object in a state. Values stay encoded until they are needed, since most never are."""

    type: str
    schema_version: int
    values: Raw


@dataclass(frozen=True, kw_only=True)
class State:
    lineage: str = field(default="", repr=False)
    serial: int = 0
    managed: dict[ObjectKey, Object] = field(default_factory=dict, repr=False)
    is_empty: bool = True  # it holds no resource, no data source and no output
    secrets: list[Any] = field(default_factory=list, repr=False)  # the values that are marked sensitive
    reading: dict[str, Object] = field(default_factory=dict, repr=False)  # the data sources that read other states
    sensitive_outputs: tuple[str, ...] = ()  # their names

    def same_objects(self, other: "State", counted: Callable[[Any], Any] = without_nulls) -> bool:
        """Whether every managed instance has the same schema version, and the same in what `counted` keeps of it."""
        return self.managed.keys() == other.managed.keys() and all(
            _same_object(mine, other.managed[key], counted) for key, mine in self.managed.items()
        )


def read_state(path: Path) -> State:
    return parse_state(bytes(documents.read(path, "state")))


def read_planned_state(plan_file: Path, *, refreshed: bool = True) -> State:
    """The state that a plan started from, in the planning providers' schemas: after the refresh, or before it."""
    member = "tfstate" if refreshed else "tfstate-prev"
    try:
        with zipfile.ZipFile(plan_file) as archive:
            documents.check_size(archive.getinfo(member).file_size, "state")
            return parse_state(archive.read(member))
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise RunnerError("The plan file holds no readable state. Plan again.") from error


def parse_state(data: bytes) -> State:
    if not data.strip():  # what `state pull` prints when nothing is stored
        return State()
    file = documents.parse(data, StateFile, "state")
    if file.version != 4:
        raise RunnerError(f"The state has format version {file.version}, and Lockstep reads only version 4.")
    managed, reading = {}, {}
    sensitive = {name: output for name, output in (file.outputs or {}).items() if output.sensitive}
    secrets = [decode(output.value) for output in sensitive.values()]
    for resource in file.resources or ():
        for instance in resource.instances or ():
            secrets.extend(_marked_values(instance))
            if resource.mode == "managed":
                values = instance.attributes_flat if instance.attributes is NULL else instance.attributes
                key = resource.address(instance), instance.deposed
                managed[key] = Object(resource.type, instance.schema_version, values)
            elif resource.type in READING_TYPES:
                reading[resource.address(instance)] = Object(resource.type, 0, instance.attributes)
    is_empty = not file.outputs and not any(resource.instances for resource in file.resources or ())
    return State(
        lineage=file.lineage,
        serial=file.serial,
        managed=managed,
        is_empty=is_empty,
        secrets=secrets,
        reading=reading,
        sensitive_outputs=tuple(sensitive),
    )


def _marked_values(instance: Instance) -> Iterator[Any]:
    attributes = decode(instance.attributes) if instance.sensitive_attributes else None
    for path in instance.sensitive_attributes or ():
        value = attributes
        for step in path:
            index = without_type(step.value)
            if not isinstance(index, str | int):  # a member of a set, which is secret as a whole
                break
            value = without_type(at(value, (index,)))
        yield value


def _same_object(one: Object, other: Object, counted: Callable[[Any], Any]) -> bool:
    return one.schema_version == other.schema_version and (
        one.values == other.values or same(counted(decode(one.values)), counted(decode(other.values)))
    )
