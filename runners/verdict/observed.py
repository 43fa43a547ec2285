"""All that a verdict is a function of."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from runners.plans.entries import Entry, Values
from runners.plans.plan import Plan
from runners.plans.state import State
from runners.plans.values import Steps, same
from runners.result import Hazard
from runners.verdict.reach.graph import Reach
from runners.verdict.reach.packages import Packages


@dataclass(frozen=True, repr=False)
class PlannedSide:
    """One side's plan and source."""

    plan: Plan
    reach: Reach
    again: Plan | None = None  # another plan of the same side; what differs between the two is volatile

    @cached_property
    def packages(self) -> Packages:
        return Packages(self.reach)

    def volatile(self, entry: Entry, values: Values) -> set[Steps]:
        twin = self.again.entries.get(entry.key) if self.again else None
        if twin is None or twin.change == entry.change:
            return set()
        return differing(values.delta, Values(twin).delta)


@dataclass(frozen=True, kw_only=True, repr=False)
class Observed:
    stored: State
    upgraded: PlannedSide
    subject: str = "upgrade"  # what sentences call the change
    base: PlannedSide | None = None  # None if it was not needed, or is the same as the upgraded side
    # Lists all the repository's files that differ between the sides. That can be costly, and few proofs need it.
    changed: Callable[[], tuple[str, ...]] = tuple
    in_base: bool = False  # the base holds the upgrade or a part of it, so nothing is subtracted
    converted: State | None = None  # with `in_base`: the stored state in the providers' schemas, unrefreshed
    scratch: str = ""  # the folder that was planned in, which `path.cwd` brings into values
    package: str = ""  # the folder in the checkout that the root was fetched into, if it was
    hazards: tuple[Hazard, ...] = ()  # those that no plan shows
    notes: tuple[str, ...] = ()


def differing(one: dict[Steps, Any], other: dict[Steps, Any]) -> set[Steps]:
    missing = object()
    return {path for path in one.keys() | other.keys() if not same(one.get(path, missing), other.get(path, missing))}
