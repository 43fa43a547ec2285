"""Reading source for its meaning: its text without comments or layout, and what it refers to."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from runners.source import hcl
from runners.verdict.configuration import Body, CannotProve

TEMPLATES = ("string_lit", "quoted_template", "heredoc_template")
_TEMPLATE_CODE = {
    "template_interpolation",
    "template_if_intro",
    "template_else_intro",
    "template_if_end",
    "template_for_start",
    "template_for_end",
}
_STEPS = ("get_attr", "index", "splat")
_UNPARSED_CODE = re.compile(r"(?<!\$)\$\{|(?<!%)%\{")

Reference = tuple[str, ...]  # `module.app[0].url` is ("module", "app", "", "url")


@dataclass(frozen=True, slots=True)
class Expression:
    source: hcl.Source
    node: Node

    @classmethod
    def of(cls, attribute: hcl.Attribute) -> "Expression":
        return cls(attribute.source, attribute.expression)

    @property
    def text(self) -> str:
        return self.source.text(self.node)

    @property
    def bare(self) -> "Expression":
        return Expression(self.source, hcl.unwrap(self.node))

    @property
    def operands(self) -> "list[Expression]":
        """The arguments of a call, the elements of a tuple, or the three parts of a conditional."""
        holder = next((child for child in self.node.children if child.type == "function_arguments"), self.node)
        return [Expression(self.source, child) for child in holder.children if child.type == "expression"]

    @property
    def function(self) -> str:
        is_call = self.node.type == "function_call"
        return self.source.text(self.node.children[0]).strip().removeprefix("core::") if is_call else ""

    @property
    def reference(self) -> Reference:
        """What the expression refers to, if that is all it does."""
        first, *rest = _code(self.node) if self.node.type == "expression" else [self.node]
        if first.type == "variable_expr" and all(node.type in _STEPS for node in rest):
            return (self.source.text(first).strip(), *_steps(self.source, rest))
        return ()

    def segments(self) -> "list[str | Expression]":
        """A template's literal text and its code, in order. The parser drops white space, so the bytes are read."""
        data, start, end = self.source.data, self.node.start_byte, self.node.end_byte
        if self.node.type == "heredoc_template":
            start, end = data.index(b"\n", data.index(b"<<", start)), data.rindex(b"\n", start, end) + 1
        else:
            start, end = data.index(b'"', start) + 1, end - 1
        found: list[str | Expression] = []
        for code in _template_code(self.node):
            opening = data.index(b"{", code.start_byte) - 1
            found += data[start:opening].decode(errors="replace"), Expression(self.source, code)
            start = code.end_byte
        found.append(data[start:end].decode(errors="replace"))
        if any(isinstance(segment, str) and _UNPARSED_CODE.search(segment) for segment in found):
            raise CannotProve(f"a template in {self.source.name} could not be parsed")
        return _flush(found) if self.text.lstrip().startswith("<<-") else found


class Reading:
    """Two bodies mean the same if their tokens are equal and so is everything that they refer to."""

    def __init__(self, body: Body, resources: Container[str]) -> None:
        self.tokens: list[str] = []
        self.references: list[Reference] = []
        self.waits_for: list[str] = []  # resources
        self.calls: list[Expression] = []
        self._resources = resources
        self._body(body, is_outermost=True)

    def _body(self, body: Body, *, is_outermost: bool = False) -> None:
        for name, attribute in sorted(body.attributes.items()):
            self.tokens += "attribute", name
            known = len(self.references)
            self._node(attribute.source, attribute.expression)
            if is_outermost and name == "depends_on":  # it passes no value
                self.waits_for += (".".join(r[:2]) for r in self.references[known:] if self._is_resource(r))
                del self.references[known:]
        for block in sorted(body.blocks, key=lambda block: block.generates):
            self.tokens += "block", block.type, *block.labels
            self._body(block)
            self.tokens.append("end")

    def _node(self, source: hcl.Source, node: Node) -> None:
        if node.type in TEMPLATES:
            self._template(Expression(source, node))
        elif node.type == "object":
            self._object(source, node)
        elif not node.children or node.type in ("numeric_lit", "legacy_index"):  # these hide tokens from the tree
            self.tokens.append(source.text(node).strip())
        else:
            if node.type == "function_call":
                self.calls.append(Expression(source, node))
            self._sequence(source, _code(node))

    def _sequence(self, source: hcl.Source, nodes: list[Node]) -> None:
        skipped = -1
        for position, node in enumerate(nodes):
            if node.type == "variable_expr":
                reference = (source.text(node).strip(), *_steps(source, nodes[position + 1 :]))
                self.references.append(reference)
                if self._is_resource(reference):  # it may have been renamed; which one it is, is compared separately
                    self.tokens.append("resource")
                    skipped = position + 1
                    continue
            is_last_comma = node.type == "," and all(n.type == "tuple_end" for n in nodes[position + 1 : position + 2])
            if position != skipped and not is_last_comma:
                self._node(source, node)

    def _object(self, source: hcl.Source, node: Node) -> None:
        members = [(parts[0], parts[-1]) for e in node.children if e.type == "object_elem" and (parts := _code(e))]
        names = [_literal_key(source, key) for key, _ in members]
        order = list(range(len(members)))
        if all(names):  # a computed key may repeat another, and then the later one wins
            order.sort(key=names.__getitem__)
        self.tokens.append("{")
        for position in order:
            key, value = members[position]
            if names[position]:
                self.tokens.append(f'"{names[position]}')
            else:
                self._node(source, key)
            self.tokens.append("=")
            self._node(source, value)
            self.tokens.append(",")
        self.tokens.append("}")

    def _template(self, template: Expression) -> None:
        self.tokens.append("<<" if template.node.type == "heredoc_template" else "template")
        for segment in template.segments():
            if isinstance(segment, str):
                self.tokens.append(f'"{segment}')
            else:
                self._node(segment.source, segment.node)
        self.tokens.append("end")

    def _is_resource(self, reference: Reference) -> bool:
        return ".".join(reference[:2]) in self._resources


def _code(node: Node) -> list[Node]:
    return [child for child in node.children if child.type != "comment"]


def _steps(source: hcl.Source, nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        if node.type not in _STEPS:
            return
        yield source.text(_code(node)[-1]).strip() if node.type == "get_attr" else ""
        if node.type == "splat":
            yield from _steps(source, _code(_code(node)[0])[1:])


def _literal_key(source: hcl.Source, key: Node) -> str:
    text = source.text(key).strip()
    return text.strip('"') if re.fullmatch(r'[A-Za-z_][\w-]*|"[^"\\$%]+"', text) else ""


def _template_code(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.type in _TEMPLATE_CODE:
            yield child
        else:
            yield from _template_code(child)


def _flush(segments: list[str | Expression]) -> list[str | Expression]:
    """Remove the indentation that `<<-` removes."""
    outline = "".join(segment if isinstance(segment, str) else "x" for segment in segments)
    indent = min((len(line) - len(line.lstrip()) for line in outline.split("\n") if line.strip()), default=0)
    return [re.sub(rf"\n[ \t]{{{indent}}}(?![ \t\r]*\n)", "\n", s) if isinstance(s, str) else s for s in segments]
