"""A root's backend settings, worked out from its files with no engine."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from runners import hcl
from runners.hcl import hcl_json, respelling
from runners.hcl.expressions import Expression
from runners.source.backend_values import backend_file
from runners.source.module_files import loaded_in, read_var_file
from runners.source.patterns import ANYTHING, Resolve, patterns
from runners.spec import EnvironmentSpec
from runners.verdict.reach.configuration import Configuration, SideOnDisk
from runners.verdict.reach.references import References


class Backend(NamedTuple):
    type: str
    settings: dict[str, Any]


class NotWrittenOut(Exception):
    """A setting is an expression that only the engine can work out."""


def read_backend(checkout: Path, root: Path, environment: EnvironmentSpec, env: Mapping[str, str]) -> Backend:
    """`env` may hold TF_VAR_ values. Raises NotWrittenOut, Unreadable or CannotProve."""
    side = SideOnDisk(checkout=checkout, root=root, engine=environment.engine.name, var_files=environment.var_files)
    kind, attributes = _declared(root, side.engine)
    for name in environment.backend_files:
        attributes |= read_var_file(root / name)
    attributes |= hcl.parse(backend_file(environment).encode(), "the backend values").attributes
    configuration = Configuration(side)
    is_literal = all(attribute.string for attribute in attributes.values())
    resolve = References(configuration, {} if is_literal else _variables(configuration, env)).within(())
    return Backend(kind, {name: _value(attribute, resolve) for name, attribute in attributes.items()})


def _declared(root: Path, engine: str) -> tuple[str, dict[str, hcl.Attribute]]:
    """An override file replaces the whole block."""
    kind, attributes = "local", {}
    for name in loaded_in(root, engine):
        data = hcl.read_bytes(root / name, name)
        if b"backend" not in data and b"cloud" not in data:
            continue
        document = hcl_json.parse(data, name) if name.endswith(".json") else hcl.parse(data, name)
        for block in (inner for outer in document.blocks("terraform") for inner in outer.blocks("backend", "cloud")):
            kind = block.labels[0] if block.labels else block.type
            attributes = (respelling.variables(block, name) if isinstance(block, hcl_json.Block) else block).attributes
    return kind, attributes


def _variables(configuration: Configuration, env: Mapping[str, str]) -> dict[str, Any]:
    def literal(attribute: hcl.Attribute) -> Any:
        with suppress(NotWrittenOut):
            return _value(attribute, lambda reference: {ANYTHING})
        return ANYTHING

    declared = (body for body in configuration.module(()).declared.values() if body.type == "variable")
    values = {body.labels[0]: literal(body.attributes["default"]) for body in declared if "default" in body.attributes}
    values |= {name.removeprefix("TF_VAR_"): value for name, value in env.items() if name.startswith("TF_VAR_")}
    for file in configuration.variable_files():
        values |= {name: literal(attribute) for name, attribute in read_var_file(file).items()}
    return values


def _value(attribute: hcl.Attribute, resolve: Resolve) -> Any:
    expression = Expression.of(attribute).bare
    if expression.node.type == "object":
        return {name: _value(member, resolve) for name, member in attribute.items.items()}
    if expression.node.type == "tuple":
        return [_value(hcl.Attribute(each.source, "", each.node), resolve) for each in expression.operands]
    if expression.node.type in ("bool_lit", "numeric_lit"):
        return expression.text.strip()
    match list(patterns(expression, resolve)):
        case []:
            return None
        case [text] if ANYTHING not in text:
            return text
    raise NotWrittenOut(attribute.name)
