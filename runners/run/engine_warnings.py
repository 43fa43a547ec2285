"""The engine's warnings that the upgrade brings, such as deprecations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from runners.engine.diagnostics import Diagnostic

_MOST = 10
_FAILED_CHECK = "Check block assertion failed"  # that is a finding


def of_interest(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(found for found in diagnostics if found.summary != _FAILED_CHECK)


def notes(upgraded: Sequence[Diagnostic], base: Sequence[Diagnostic] | None, subject: str) -> Iterator[str]:
    """`base` is None where no plan without the upgrade could be made."""
    # A release may move or rename a block, so its place and address do not tell two warnings apart.
    before = Counter(_kind(found) for found in base or ())
    more = Counter(_kind(found) for found in upgraded) - before
    places = {(_kind(found), found.address) for found in base or ()}
    lead = "The engine warns" if base is None else f"With the {subject}, the engine warns"
    for kind, times in list(more.items())[:_MOST]:
        alike = [found for found in upgraded if _kind(found) == kind]
        shown = next((found for found in alike if (kind, found.address) not in places), alike[0])
        yield f"{lead}{f' {times:,} times' if times > 1 else ''}: {shown}"
    if len(more) > _MOST:
        yield f"{lead} of {len(more) - _MOST:,} more things."


def _kind(found: Diagnostic) -> tuple[str, str]:
    return found.summary, found.detail
