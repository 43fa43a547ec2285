"""What the configuration files that `generate` blocks write will declare."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from runners.hcl import Text, Unreadable
from runners.source.addresses import SourceKind
from runners.source.declarations import Declaration, Declarations, Form, declarations
from runners.source.modules import Pin
from runners.source.patterns import ANYTHING
from runners.source.terragrunt.pin_places import known_source, placed
from runners.source.terragrunt.unit import TOP
from runners.source.tree import Problem, ProblemKind
from runners.source.written import Piece, Written

_UNKNOWN = "\3"  # takes the place of `ANYTHING`, which no text file may hold
_UNKNOWN_LINE = re.compile(rf"(?m)^[ \t]*{_UNKNOWN}[ \t{_UNKNOWN}]*(?=\r?$)")


@dataclass(frozen=True)
class GeneratedFile:
    """One of the possible contents of a generated file."""

    contents: Written
    declarations: Declarations  # its lines and offsets are those of the contents
    unknowns: tuple[Problem, ...]  # pieces that may hold more pins

    def locate(self, pin: Pin) -> Pin:
        """The pin, at its place in the repository."""
        if pin.text is None:
            file, line = self._place_of(pin.line)
            return replace(pin, file=file, line=line)
        data, value = self.contents.text.encode(errors="replace"), pin.text.value
        start, end = (len(data[:offset].decode(errors="replace")) for offset in (pin.text.start, pin.text.end))
        written = self.contents.part(start, end)
        if pin.module and pin.module.kind is SourceKind.GIT and written.unknown:
            pin = replace(pin, module=known_source(written.text))
        if len(written.text) == len(value):
            return placed(pin, written)
        piece = written.pieces[0]
        return replace(pin, file=piece.source.name, line=piece.line, text=None, obstacle="it is written with escapes")

    def locate_problem(self, problem: Problem) -> Problem:
        return Problem(*self._place_of(problem.line), problem.message, problem.kind)

    def _place_of(self, line: int) -> tuple[str, int]:
        return self._places[min(line, len(self._places)) - 1]

    @cached_property
    def _places(self) -> list[tuple[str, int]]:
        return _line_places(self.contents)


@lru_cache(maxsize=128)  # the units of one include mostly generate the same
def generated_file(name: str, contents: Written) -> GeneratedFile:
    text = contents.text.replace(ANYTHING, _UNKNOWN)
    whole_lines = [contents.part(*line.span()).unknown for line in _UNKNOWN_LINE.finditer(text)]
    try:
        found, has_blanks = _declarations(name, text)
    except Unreadable as error:
        if contents.unknown:
            return GeneratedFile(contents, Declarations(name), (_unknown(name, contents.unknown),))
        file, line = _line_places(contents)[: error.line][-1]
        broken = Unreadable(file, line, f"generates {name}, which {error.reason}")
        return GeneratedFile(contents, Declarations(name, error=broken), ())
    found = replace(found, entries=[_with_usable_source(entry) for entry in found.entries])
    unread = whole_lines or [contents.unknown] * has_blanks
    return GeneratedFile(contents, found, tuple(_unknown(name, piece) for piece in unread if piece))


@lru_cache(maxsize=128)
def _declarations(name: str, text: str) -> tuple[Declarations, bool]:
    """An unknown piece is read as a value where that parses. If not, it is read as nothing, and the flag is true."""
    data, is_json = text.encode(errors="replace"), name.endswith(".json")
    shape = _UNKNOWN_LINE.sub(lambda line: " " * len(line[0]), text)
    as_value, as_nothing = (shape.replace(_UNKNOWN, each) for each in ("1" if is_json else "x", " "))
    try:
        return declarations(data, name, is_json=is_json, shape=as_value.encode(errors="replace")), False
    except Unreadable:
        return declarations(data, name, is_json=is_json, shape=as_nothing.encode(errors="replace")), True


def _with_usable_source(entry: Declaration) -> Declaration:
    source = entry.source
    if source and source.value.startswith(TOP) and _UNKNOWN not in source.value:
        return replace(entry, source=replace(source, value=f".{source.value}"))  # so that it reads as a local call
    if source is None or _UNKNOWN not in source.value:
        return entry
    module = known_source(source.value.replace(_UNKNOWN, ANYTHING)) if entry.form is Form.MODULE else None
    if module is None or module.kind is not SourceKind.GIT:
        return replace(entry, source=None, computed=True)
    return replace(entry, source=Text(source.value.replace(_UNKNOWN, "x"), source.start, source.end, source.line))


def _unknown(name: str, piece: Piece) -> Problem:
    message = f"No pin is read or edited in this part of the generated {name}, since {piece.unknown}."
    return Problem(piece.source.name, piece.line, message, ProblemKind.UNREAD_PIN)


def _line_places(contents: Written) -> list[tuple[str, int]]:
    """For each line of the contents, the file and the line where its end is written."""
    places = []
    for piece in contents.pieces:
        first, step = piece.line, int(piece.verbatim)
        places += [(piece.source.name, first + step * number) for number in range(piece.text.count("\n"))]
    last = contents.pieces[-1]
    return [*places, (last.source.name, last.line + last.verbatim * last.text.count("\n"))]
