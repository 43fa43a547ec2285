"""Finding the secrets in source, states and plans, for the scrubber.

A failed plan quotes source lines and values before there is any plan to read marks from. So source and the stored
state are read first, and there a name such as `password` counts as a mark too: no schema is at hand yet.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from runners import hcl
from runners.hcl.expressions import Expression
from runners.masking import SHORTEST, Scrubber
from runners.plans.plan import Plan
from runners.plans.state import State
from runners.plans.values import at, decode, without_type
from runners.source.module_files import read_var_file
from runners.source.patterns import ANYTHING, patterns
from runners.verdict.reach.configuration import Body, CannotProve, Configuration, ModulePath, SideOnDisk
from runners.verdict.reach.files import Files
from runners.verdict.reach.references import References

_SHORTEST_BY_NAME = 8
_NAMES = r"(?:password|passphrase|secret|secret_key|secret_string|access_key|api_key|private_key(?:_pem)?|token)"
_SECRET_NAME = re.compile(rf"{_NAMES}(?:_wo)?$", re.IGNORECASE)
_NAMED_IN_JSON = re.compile(rf'{_NAMES}": ?("(?:[^"\\]|\\.){{{_SHORTEST_BY_NAME},}}")'.encode())
_ASSIGNMENT = re.compile(r"^\s*\"?([\w-]+)\"?\s*[=:](.*)$", re.MULTILINE)
_PASSING_ON = re.compile(
    r"sensitive|coalesce|try|merge|concat|to(map|list|set|string)|(json|yaml|base64)(en|de)code|trimspace|chomp"
)


def learn_values(scrubber: Scrubber, values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, str):
            scrubber.add(value)
        elif isinstance(value, dict | list):
            learn_values(scrubber, value.values() if isinstance(value, dict) else value)
        elif type(value) in (int, Decimal) and len(str(value)) >= SHORTEST:
            scrubber.add(str(value))


def learn_marked(scrubber: Scrubber, found: State | Plan) -> None:
    """`terraform_remote_state` drops the marks of the outputs that it reads, so those are told by their names."""
    learn_values(scrubber, found.secrets)
    for source in found.reading.values():
        outputs = without_type(at(decode(source.values), ("outputs",)))
        if isinstance(outputs, dict):
            learn_values(scrubber, (outputs[name] for name in outputs.keys() & scrubber.sensitive_outputs))


def learn_state(scrubber: Scrubber, state: State) -> None:
    learn_marked(scrubber, state)
    for instance in state.managed.values():
        learn_values(scrubber, map(json.loads, _NAMED_IN_JSON.findall(instance.values)))


def learn_source(scrubber: Scrubber, tree: SideOnDisk, environment: Mapping[str, str]) -> None:
    """`environment` holds the TF_VAR_ values that the engine gets. Modules that are not on disk yet are left out."""
    source = _Source(scrubber, tree, environment)
    for by_name in False, True:
        source.by_name = by_name
        for module in source.configuration.paths():
            with suppress(CannotProve, hcl.Unreadable):
                for name, body in source.configuration.module(module).declared.items():
                    if body.type in ("variable", "output") and source.is_sensitive(body):
                        source.declaration(module, name)
                    source.search(body, module)
        source.learn_variable_files()


class _Source:
    def __init__(self, scrubber: Scrubber, tree: SideOnDisk, environment: Mapping[str, str]) -> None:
        self.configuration = Configuration(tree)
        self._scrubber, self._environment = scrubber, environment
        self._references, self._files = References(self.configuration, {}), Files(tree)
        self._followed: set[tuple[ModulePath, str]] = set()
        self.by_name = False  # names count, not marks; a short value is then more likely a label than a secret

    def is_sensitive(self, body: Body) -> bool:
        if self.by_name:
            return bool(_SECRET_NAME.search(body.labels[0]))
        return any(flag.text.strip('" ') != "false" for flag in body.only("sensitive", "ephemeral").attributes.values())

    def search(self, body: Body, module: ModulePath) -> None:
        for name, attribute in body.attributes.items():
            expression = Expression.of(attribute)
            if self.by_name:
                self._scrubber.add_urls(expression.text)
                if _SECRET_NAME.search(body.labels[0] if body.type == "local" else name):
                    self._learn(expression, module)
            elif "sensitive(" in expression.text:
                for node in hcl.walk(expression.node):
                    if (call := Expression(expression.source, node)).function == "sensitive":
                        self._learn(call, module)
        for block in body.blocks:
            self.search(block, module)

    def declaration(self, module: ModulePath, name: str) -> None:
        body = self.configuration.module(module).declared.get(name)
        if body is None or (module, name) in self._followed:
            return
        self._followed.add((module, name))
        for attribute in body.only("value", "default").attributes.values():
            self._learn(Expression.of(attribute), module)
        if body.type == "variable" and not module:
            self._scrubber.add_document(self._environment.get(f"TF_VAR_{body.labels[0]}", ""))
        elif body.type == "variable":
            call = self.configuration.module(module[:-1]).declared.get(f"module.{module[-1]}")
            if call and (argument := call.attributes.get(body.labels[0])):
                self._learn(Expression.of(argument), module[:-1])

    def learn_variable_files(self) -> None:
        for file in self.configuration.variable_files():
            try:
                for name, attribute in read_var_file(file).items():
                    if self._is_secret_variable(name):
                        self._learn(Expression.of(attribute), ())
            except hcl.Unreadable:  # the engine will quote the broken line, and which value it holds is not known
                text = self._files.content(file).decode(errors="replace")
                self._scrubber.add_document(text)
                for _, value in _ASSIGNMENT.findall(text):
                    self._scrubber.add(value)

    def _is_secret_variable(self, name: str) -> bool:
        try:
            is_declared = f"var.{name}" in self.configuration.module(()).declared
        except CannotProve:
            return True
        return ((), f"var.{name}") in self._followed or (not is_declared and bool(_SECRET_NAME.search(name)))

    def _learn(self, expression: Expression, module: ModulePath) -> None:
        """The literals that the expression's value may be made of. Keys, conditions and glue text are not."""
        expression = expression.plain
        kind, inner = expression.node.type, []
        if (reference := expression.reference)[:1] in (("var",), ("local",)):
            if len(reference) == 2:
                self.declaration(module, ".".join(reference))
            else:
                self._add(*self._known(expression, module))
        elif kind in hcl.TEMPLATES and len(segments := expression.segments()) == 1:
            self._add(str(segments[0]), hcl.unescape(str(segments[0])))
        elif kind in hcl.TEMPLATES or expression.function in ("format", "join"):
            self._add(*self._known(expression, module))
        elif expression.function == "file" and expression.operands:
            files = [
                file for path in self._known(expression.operands[0], module) for file in self._files.read(path).values()
            ]
            self._add(*(self._files.content(file).decode(errors="replace") for file in files))
        elif kind == "numeric_lit" and len(expression.text) >= SHORTEST:
            self._add(expression.text)
        elif kind == "object":
            members = hcl.Attribute(expression.source, "", expression.node).items.values()
            inner = [Expression.of(member) for member in members]
        elif kind in ("tuple", "conditional") or _PASSING_ON.fullmatch(expression.function):
            inner = expression.operands[kind == "conditional" :]
        for part in inner:
            self._learn(part, module)

    def _known(self, expression: Expression, module: ModulePath) -> list[str]:
        return [text for text in patterns(expression, self._references.within(module)) if ANYTHING not in text]

    def _add(self, *texts: str) -> None:
        learn_values(self._scrubber, (text for text in texts if len(text) >= _SHORTEST_BY_NAME or not self.by_name))
