"""Values that may be partly unknown.

A value is None, a boolean, a number, a `Written` string, a list, a mapping, an `Unknown` or a `Choice`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

from runners import hcl
from runners.source.patterns import ANYTHING
from runners.source.tree import Problem, ProblemKind
from runners.source.written import Piece, Written

Value = Any
MOST_OPTIONS = 32
MOST_ELEMENTS = 100_000  # of a list, and pieces of a string


@dataclass(frozen=True, slots=True)
class Place:
    source: hcl.Source
    start: int

    def text(self, text: str) -> Written:
        """A string that is worked out here, and is not written anywhere."""
        return Written((Piece(text, self.source, self.start, verbatim=False),))

    def unknown(self, reason: str) -> "Unknown":
        return Unknown(reason, self)

    def failure(self, reason: str) -> "Unknown":
        return Unknown(reason, self, fails=True)

    def problem(self, message: str, kind: ProblemKind = ProblemKind.OTHER) -> Problem:
        return Problem(self.source.name, self.source.line(self.start), message, kind)


@dataclass(frozen=True, slots=True)
class Unknown:
    reason: str  # a clause, such as `get_env("REF") is known only in a run`
    place: Place
    fails: bool = False  # it is certain that Terragrunt gets an error here, which `try` would catch
    is_guess: bool = False  # it is the option that an unknown key may be missing
    partly: Any = None  # what `path_parts` knows of it


@dataclass(frozen=True, slots=True)
class Choice:
    """One of several values, by a condition that is unknown."""

    options: tuple[Value, ...]
    cause: Unknown


class Open(dict[str, Value]):
    """An object that may have more members than these."""

    def __init__(self, known: Mapping[str, Value], rest: Unknown) -> None:
        super().__init__(known)
        self.rest = rest


class StringSet(list[Value]):
    """In the order of the texts. A loop takes each element for its own key."""


class Doubt(Exception):
    """A value is not known well enough, or is of another type. Without a cause, the caller names its own."""

    def __init__(self, cause: Unknown | None = None) -> None:
        self.cause = cause


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Choice) else (value,)


def either(values: Iterable[Value], cause: Unknown) -> Value:
    found: list[Value] = []
    for value in values:
        for option in options(value):
            if not any(_is_same(option, other) for other in found):
                found.append(option)
        if len(found) > MOST_OPTIONS:
            return cause
    return found[0] if len(found) == 1 else Choice(tuple(found), cause)


def _is_same(one: Value, other: Value) -> bool:
    """What two collections share is compared once."""
    pending, seen = [(one, other)], set()
    while pending:
        first, second = pending.pop()
        if first is second or (id(first), id(second)) in seen:
            continue
        seen.add((id(first), id(second)))
        if type(first) is not type(second):
            return False
        if isinstance(first, list) and len(first) == len(second):
            pending += zip(first, second, strict=True)
        elif isinstance(first, dict) and first.keys() == second.keys():
            pending += ((first[key], second[key]) for key in first)
        elif isinstance(first, list | dict | Choice) or first != second:
            return False
    return True


def across(function: Callable[..., Value], *arguments: Value) -> Value:
    """The function's result for each combination of the arguments' options."""
    choice = next((argument for argument in arguments if isinstance(argument, Choice)), None)
    if choice is None:
        return function(*arguments)
    lists = [options(argument) for argument in arguments]
    combinations: Iterable[Iterable[Value]] = product(*lists)
    if prod(map(len, lists)) > MOST_OPTIONS:
        # Each option still comes once, so that a pin in it is seen. One more result stands for all the others.
        rows = [[each[row % len(each)] for each in lists] for row in range(max(map(len, lists)))]
        combinations = [*rows, [each.cause if isinstance(each, Choice) else each for each in arguments]]
    return either([function(*chosen) for chosen in combinations], choice.cause)


def cause_in(value: Value) -> Unknown | None:
    """Why the value itself is not known, whatever its elements are."""
    if isinstance(value, Written) and (piece := value.unknown):
        return Unknown(piece.unknown, Place(piece.source, piece.start))
    if isinstance(value, Choice):
        return value.cause
    if isinstance(value, Open):
        return value.rest
    if isinstance(value, Unknown):
        return replace(value, partly=None) if value.partly else value
    return None


def leaves(value: Value) -> Iterator[Value]:
    """Whatever a value holds, or may hold, that is no collection. What is shared is visited once."""
    pending, seen = [value], set()
    while pending:
        here = pending.pop()
        if not isinstance(here, Choice | list | Mapping):
            yield here
        elif id(here) not in seen:
            seen.add(id(here))
            inner = here.options if isinstance(here, Choice) else here if isinstance(here, list) else here.values()
            pending += reversed(list(inner))
            if isinstance(here, Open):
                pending.append(here.rest)


def causes_in(value: Value) -> Iterator[Unknown]:
    """Why any part of the value is not known."""
    pending, seen = [value], set()
    while pending:
        here = pending.pop()
        if cause := cause_in(here):
            yield cause
        if isinstance(here, Choice | list | Mapping) and id(here) not in seen:
            seen.add(id(here))
            pending += here.options if isinstance(here, Choice) else here if isinstance(here, list) else here.values()


def require_known(value: Value) -> None:
    if cause := next(causes_in(value), None):
        raise Doubt(cause)


def as_string(value: Value, place: Place) -> Written:
    """A string, with an unknown piece for what is not known."""
    if isinstance(value, Written):
        return value
    if isinstance(value, bool | int | float):
        return place.text(str(value).lower())
    cause = cause_in(value) or place.unknown("a value that is no string is used as one")
    return Written((Piece(ANYTHING, cause.place.source, cause.place.start, verbatim=False, unknown=cause.reason),))


def text_of(value: Value) -> str:
    """The text of a string that is known in full."""
    if isinstance(value, bool | int | float):
        return str(value).lower()
    if not isinstance(value, Written) or value.unknown:
        raise Doubt(cause_in(value))
    return value.text


def number_of(value: Value) -> int | float:
    try:
        number = float(text_of(value))
    except ValueError:
        raise Doubt from None
    if not abs(number) < 2**53:  # Terragrunt's numbers have more digits
        raise Doubt
    return int(number) if number.is_integer() else number


def truth_of(value: Value) -> bool:
    if text_of(value) not in ("true", "false"):
        raise Doubt
    return text_of(value) == "true"


def elements_of(value: Value) -> list[Value]:
    if not isinstance(value, list):
        raise Doubt(cause_in(value))
    return value


def members_of(value: Value) -> dict[str, Value]:
    """In the order of their keys."""
    if not isinstance(value, Mapping) or isinstance(value, Open):
        raise Doubt(cause_in(value))
    return {key: value[key] for key in sorted(value)}


def are_equal(one: Value, other: Value) -> bool:
    """Of values that are no collections, whose equality also depends on their exact types."""
    for value in one, other:
        if cause := cause_in(value):
            raise Doubt(cause)
    if isinstance(one, list | Mapping) and isinstance(other, list | Mapping):
        raise Doubt
    if isinstance(one, Written) and isinstance(other, Written):
        return one.text == other.text
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def joined(parts: list[Value], place: Place) -> Value:
    """The parts as one string, or as a choice of strings."""

    def join(*chosen: Value) -> Value:
        if failure := next((part for part in chosen if isinstance(part, Unknown) and part.fails), None):
            return failure
        pieces: list[Piece] = []
        size = 0
        for part in chosen:
            string = as_string(part, place)
            pieces += string.pieces
            size += sum(len(piece.text) for piece in string.pieces)
            if len(pieces) > MOST_ELEMENTS or size > hcl.MAX_BYTES:
                return place.unknown("a string is too long to work out")
        kept = [piece for piece in pieces if piece.text] or pieces[:1]
        return Written(tuple(kept)) if kept else place.text("")

    return across(join, *parts)


def member(value: Value, key: str, absent: Value = None) -> Value:
    """An object's member, or `absent`."""

    def of(option: Value) -> Value:
        if isinstance(option, Mapping) and key in option:
            return option[key]
        if isinstance(option, Open):
            return option.rest
        return option if isinstance(option, Unknown) else absent

    return across(of, value)


def blocks_in(value: Value) -> Iterator[tuple[str, Value]]:
    """Each labelled block that there may be. An `Unknown` with no label stands for those that are not known."""
    for blocks in options(value):
        if isinstance(blocks, Mapping):
            yield from ((label, option) for label, block in blocks.items() for option in options(block))
        if cause := cause_in(blocks):
            yield "", cause


def place_of(string: Written) -> Place:
    return Place(string.pieces[0].source, string.pieces[0].start)


def merged(earlier: Value, later: Value) -> Value:
    """Two objects as one. Neither is a `Choice`."""
    if earlier is None or later is None:
        return earlier if later is None else later
    if isinstance(earlier, Unknown) and earlier.fails:
        return earlier
    if isinstance(later, Unknown) and later.fails:
        return later
    first, second = (Open({}, each) if isinstance(each, Unknown) else each for each in (earlier, later))
    if not isinstance(first, Mapping) or not isinstance(second, Mapping):
        return later
    if isinstance(second, Open):
        overridable = {key: either([value, second.rest], second.rest) for key, value in first.items()}
        return Open(overridable | second, second.rest)
    return Open({**first, **second}, first.rest) if isinstance(first, Open) else {**first, **second}
