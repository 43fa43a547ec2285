"""Lays out an environment between those that it reads and those that read it, for a template to draw."""

from dataclasses import dataclass

from campaigns.models import Environment
from campaigns.queries.readers import Around, Input

_WIDTH, _HEIGHT, _ROW, _GAP, _MARGIN = 250, 46, 58, 80, 2
_MOST_IN_A_COLUMN = 8
_LONGEST_TEXT = 28


@dataclass(frozen=True)
class Label:
    name: str
    detail: str
    tone: str = "idle"
    url: str = ""


@dataclass(frozen=True)
class Box:
    label: Label
    x: int
    y: int
    arrow: str  # the path along which outputs pass between it and the environment

    @property
    def name(self) -> str:
        return _end_of(self.label.name)

    @property
    def detail(self) -> str:
        return _end_of(self.label.detail)


@dataclass(frozen=True)
class Graph:
    boxes: list[Box]
    height: int
    width = 3 * _WIDTH + 2 * _GAP + 2 * _MARGIN
    box_width, box_height = _WIDTH, _HEIGHT


def of(around: Around) -> Graph | None:
    """None if there is nothing but the environment to draw."""
    left = _column([*map(_known, around.writers), *map(_unknown, around.unresolved)])
    right = _column(list(map(_known, around.readers)))
    if not (left or right):
        return None
    height = max(len(left), len(right)) * _ROW
    left_x, middle_x, right_x = (_MARGIN + column * (_WIDTH + _GAP) for column in range(3))
    (middle_y,) = _tops(1, height)
    boxes = [
        Box(label, left_x, y, _arrow(left_x, y, middle_y))
        for label, y in zip(left, _tops(len(left), height), strict=True)
    ]
    boxes.append(Box(Label(around.environment.name, "This environment", "busy"), middle_x, middle_y, ""))
    boxes += [
        Box(label, right_x, y, _arrow(middle_x, middle_y, y))
        for label, y in zip(right, _tops(len(right), height), strict=True)
    ]
    return Graph(boxes, height)


def _known(environment: Environment) -> Label:
    detail = f"{environment.repository} · {environment.stage or 'no stage'}"
    return Label(environment.name, detail, url=environment.get_absolute_url())


def _unknown(found: Input) -> Label:
    name = found.read.place or found.read.address.removeprefix("data.") or found.read.file
    return Label(name, "Not resolved" if found.read.problem else "No known environment", "warn")


def _column(labels: list[Label]) -> list[Label]:
    if len(labels) <= _MOST_IN_A_COLUMN:
        return labels
    shown = labels[: _MOST_IN_A_COLUMN - 1]
    return [*shown, Label(f"{len(labels) - len(shown):,} more", "Listed below")]


def _tops(count: int, height: int) -> list[int]:
    first = (height - count * _ROW + _ROW - _HEIGHT) // 2
    return [first + index * _ROW for index in range(count)]


def _arrow(from_x: int, from_y: int, to_y: int) -> str:
    """From the box at this corner to one in the next column."""
    x, y, end_y = from_x + _WIDTH, from_y + _HEIGHT // 2, to_y + _HEIGHT // 2
    bend = x + _GAP // 2
    return f"M{x},{y} C{bend},{y} {bend - 10},{end_y} {x + _GAP - 10},{end_y} h8"


def _end_of(text: str) -> str:
    """Names that are paths differ at their ends."""
    return text if len(text) <= _LONGEST_TEXT else f"…{text[1 - _LONGEST_TEXT :]}"
