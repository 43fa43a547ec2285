"""Proving that an entry which both plans show alike also does the same, where the plans cannot show it."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import zip_longest
from typing import Any, TypeVar

from runners.plans.addresses import BlockAddress, block_of, keys_of, split
from runners.plans.entries import CREATED_AGAIN, Entry, Values
from runners.plans.plan import Plan
from runners.plans.values import UNKNOWN, Steps, has_null_member, same, within
from runners.result import Action
from runners.source.terragrunt.finding import configuration_files
from runners.verdict import data_sources
from runners.verdict.observed import PlannedSide
from runners.verdict.reach import blocks, harmless
from runners.verdict.reach.configuration import Body, CannotProve
from runners.verdict.reach.file_reach import possible_paths
from runners.verdict.reach.files import OUTSIDE
from runners.verdict.reach.graph import Reach, is_known_in_plan, reaches_file
from runners.verdict.reach.names import is_named, with_scripts
from runners.verdict.reach.parts import Part
from runners.verdict.same_source import nothing_differs, repinned, repository_of
from runners.verdict.source_comparison import Outcome, SourceComparison

_PRIMITIVES = {str, int, bool}
_Key = TypeVar("_Key")
_Blocks = tuple[BlockAddress, BlockAddress]  # the base's, and the upgraded side's
_Readers = tuple[str, str]  # the addresses of the two entries


@dataclass(frozen=True, slots=True)
class Doubt:
    clause: str
    may_be_volatile: bool = False  # a second base plan may show that the value moves by itself


class Proof:
    def __init__(self, base: PlannedSide, upgraded: PlannedSide, changed: Callable[[], tuple[str, ...]]) -> None:
        self._base, self._upgraded, self._changed = base, upgraded, cache(changed)
        self._sources = SourceComparison(base.plan, upgraded.plan)
        # A block may have thousands of instances.
        self._bodies = cache(self._find_bodies)
        self._needs = cache(self._find_needs)
        self._repetition = cache(self._find_repetition)
        self._outcome = cache(self._compare_source)
        self.changed_file = cache(self._find_changed_file)
        self._not_awaited = cache(self._find_not_awaited)
        self._data: dict[tuple[Part, Part, str, str, bool], Doubt | None] = {}

    def doubt(self, base: Entry, entry: Entry, old: Values, new: Values, unsure: set[Steps]) -> Doubt | None:
        """Why applying the two may differ. `unsure` are the paths whose known values could not be compared."""
        pair, readers = (block_of(base.address), block_of(entry.address)), (base.address, entry.address)
        unknown = frozenset(path for side in (old, new) for path, value in side.delta.items() if value is UNKNOWN)
        try:
            runs_code, needs_source = self._needs(pair, entry.action, unknown)
            settled = _settled(entry, old, new, unknown | unsure) if needs_source or unsure else None
            if settled is not None:
                settled |= self._repetition(pair)
            elif entry.cause == CREATED_AGAIN:
                # Where the object does exist, `ignore_changes` and its kin decide what the apply does to it.
                settled = self._all_but_lifecycle(pair)
            return self._prove(pair, readers, settled, runs_code=runs_code) or self._named_file(pair, readers, old, new)
        except CannotProve as error:
            return self._unproven(error)

    def doubt_in_conditions(self, address: str) -> Doubt | None:
        """Why a condition that neither plan can judge may stop only the upgrade's apply."""
        block = block_of(address)
        origin = next((block_of(old) for old, _ in self._upgraded.plan.arrivals.get(block, ())), block)
        parts = self._base.reach.conditions_of(origin), self._upgraded.reach.conditions_of(block)
        try:
            outcome = self._sources.compare(*parts, block)
            return self._weigh(outcome, (origin, block), (str(origin), address), runs_code=False)
        except CannotProve as error:
            return self._unproven(error)

    def tells_assertions_apart(self, base: Entry, entry: Entry) -> bool:
        try:
            return all(
                map(blocks.has_telling_messages, self._bodies((block_of(base.address), block_of(entry.address))))
            )
        except CannotProve:
            return False

    def _find_repetition(self, pair: _Blocks) -> frozenset[str]:
        """`count` and `for_each`, as far as they only decide which instances there are. The plans show that."""
        bodies, both = self._bodies(pair), frozenset({"count", "for_each"})
        sources = self._base.reach.argument(pair[0], "for_each"), self._upgraded.reach.argument(pair[1], "for_each")
        if not (all(map(blocks.repeats_over_set, bodies)) or is_known_in_plan(sources[1])):
            return frozenset()  # the apply works out the values, used or not, and may fail at that
        if not any(map(blocks.uses_each, bodies)):
            return both
        # A key may be the name of a file that a provider reads.
        is_shown = all(map(blocks.uses_only_its_key, bodies)) and not any(map(reaches_file, sources))
        return both if is_shown else frozenset()

    def _all_but_lifecycle(self, pair: _Blocks) -> frozenset[str]:
        names = {name for body in self._bodies(pair) for name in (*body.attributes, *(b.type for b in body.blocks))}
        return frozenset(names - {"lifecycle"})

    def _unproven(self, error: CannotProve) -> Doubt | None:
        return None if self._nothing_differs else Doubt(f"Lockstep cannot prove it unchanged: {error}")

    @cached_property
    def _nothing_differs(self) -> bool:
        try:
            changed = tuple(name for name in self._changed() if name not in self._repinned)
            return nothing_differs(self._base, self._upgraded, changed)
        except CannotProve:
            return False

    @cached_property
    def _repinned(self) -> set[str]:
        return repinned(self._base, self._upgraded, self._changed())

    @cached_property
    def _terragrunts_own(self) -> set[str]:
        """Includes and their kin. What they give a root that was copied is in its package and its variables."""
        tree = self._upgraded.reach.configuration.tree
        return configuration_files(tree.repository) if tree.package and tree.repository else set()

    def _find_bodies(self, pair: _Blocks) -> list[Body]:
        return [*self._base.reach.bodies(pair[0]).values(), *self._upgraded.reach.bodies(pair[1]).values()]

    def _find_needs(self, pair: _Blocks, action: Action, unknown: frozenset[Steps]) -> tuple[bool, bool]:
        """Whether the entry runs code, and whether it depends on source in a way that its plan does not show."""
        bodies = self._bodies(pair)
        if blocks.runs_code(bodies, action):
            return True, True
        if unknown and not bodies:
            raise CannotProve("its block was not found in the source")
        is_hidden = any(blocks.configures(body, path) for body in bodies for path in unknown)
        return False, is_hidden or any(map(blocks.has_write_only_argument, bodies))

    def _prove(
        self, pair: _Blocks, readers: _Readers, settled: frozenset[str] | None, *, runs_code: bool
    ) -> Doubt | None:
        """`settled` are the arguments whose source does not matter. None stands for all."""
        return self._weigh(self._outcome(pair, settled), pair, readers, runs_code=runs_code)

    def _weigh(self, outcome: Outcome, pair: _Blocks, readers: _Readers, *, runs_code: bool) -> Doubt | None:
        if outcome.difference:
            return Doubt(outcome.difference)
        if outcome.lost:
            raise CannotProve(outcome.lost)
        if outcome.uses_key and keys_of(readers[0]) != keys_of(readers[1]):
            return Doubt("it uses its instance key, which changes")
        if (runs_code or outcome.any_file) and (file := self.changed_file(pair)):
            why = "it runs code" if runs_code else outcome.any_file
            return Doubt(f"{why}, and {file} changes within its reach")
        for old, new in outcome.data:
            if doubt := self._data_doubt(old, new, readers, used_only=True):
                return doubt
        if runs_code and (resource := self._not_awaited(pair)):
            return Doubt(f"it no longer waits for {resource} before its code runs")
        return self._doubt_in_any_data(pair, readers) if runs_code else None

    def _compare_source(self, pair: _Blocks, settled: frozenset[str] | None) -> Outcome:
        base, upgraded = self._base.reach, self._upgraded.reach
        written = self._compare_reach(base, upgraded, pair, settled)
        if not written.difference:
            return written
        simplified = self._compare_reach(base.simplified, upgraded.simplified, pair, settled)
        return written if simplified.difference or simplified.lost else simplified

    def _compare_reach(self, base: Reach, upgraded: Reach, pair: _Blocks, settled: frozenset[str] | None) -> Outcome:
        if settled is not None:
            return self._sources.compare(base.of(pair[0], settled), upgraded.of(pair[1], settled), pair[1])
        if not (base.bodies(pair[0]) and upgraded.bodies(pair[1])):  # a delete, by the provider that the state names
            return Outcome()
        return self._sources.compare(base.provider_of(pair[0]), upgraded.provider_of(pair[1]), pair[1])

    def _find_changed_file(self, pair: _Blocks) -> str:
        old, new = self._base.packages.around(pair[0]), self._upgraded.packages.around(pair[1])
        for before, after in _paired(old.packages, new.packages):
            if name := _first_difference(before or {}, after or {}):
                return f"the module's file {name}"
        tree, files = self._upgraded.reach.configuration.tree, self._upgraded.reach.file_reach.files
        if name := _first_difference(dict(self._base.reach.configuration.tree.environment), dict(tree.environment)):
            return f"the environment variable {name}"
        for name in self._changed():
            is_harmless = files.is_harmless(name, tree.checkout / name) or name in self._repinned
            is_harmless = is_harmless or (name.endswith(".hcl") and name in self._terragrunts_own)
            if not is_harmless or is_named(name, new.names) or self._is_named_further_on(name, new.names):
                return f"the file {name}"
        return ""

    def _is_named_further_on(self, name: str, names: set[str]) -> bool:
        """By a script that another one runs. Many of those only write the README or format the source."""
        is_upkeep = harmless.is_notice(name) or (harmless.is_terraforms_own(name) and ".tfvars" not in name)
        if is_upkeep or name.endswith(".hcl") or name in self._repinned:
            return False
        return is_named(name, with_scripts(repository_of(self._upgraded), names))

    def _find_not_awaited(self, pair: _Blocks) -> str:
        """A reference orders the apply even where the plans show its value, and code may rely on that order."""
        base, upgraded = self._base, self._upgraded
        awaited = upgraded.packages.around(pair[1]).resources
        kept = {origin for block in awaited for origin in _origins(upgraded.plan, block)}
        at_work = base.packages.around(pair[0]).resources & self._changed_by_the_base
        return min((str(block) for block in at_work if kept.isdisjoint(_origins(base.plan, block))), default="")

    @cached_property
    def _changed_by_the_base(self) -> set[BlockAddress]:
        return {block_of(each.address) for each in self._base.plan.entries.values() if each.action is not Action.MOVE}

    def _named_file(self, pair: _Blocks, readers: _Readers, old: Values, new: Values) -> Doubt | None:
        """A provider that is given a path reads the file during the apply."""
        if old is new and not possible_paths(new.after, self._path_starts):
            return None
        before = self._base.reach.file_reach.in_values(old.after)
        after = self._upgraded.reach.file_reach.in_values(new.after)
        if name := _first_difference(before, after):
            return Doubt(f"it names the file {posixpath.basename(name)}, which changes")
        # The sides share a file outside the checkout, so only the data source that wrote it can show a difference.
        return self._doubt_in_any_data(pair, readers) if OUTSIDE in after.values() else None

    @cached_property
    def _path_starts(self) -> tuple[str, ...]:
        return tuple({*self._base.reach.file_reach.starts, *self._upgraded.reach.file_reach.starts})

    def _doubt_in_any_data(self, pair: _Blocks, readers: _Readers) -> Doubt | None:
        """Code can use what a data source left behind, such as an archive, without a reference to it."""
        before, after = self._base.packages.around(pair[0]).data, self._upgraded.packages.around(pair[1]).data
        for old, new in _paired(before, after):
            if old is None or new is None:
                return Doubt("the data sources within its reach change")
            if doubt := self._data_doubt(old, new, readers, used_only=False):
                return doubt
        return None

    def _data_doubt(self, old: Part, new: Part, readers: _Readers, *, used_only: bool) -> Doubt | None:
        key = old, new, split(readers[0])[0], split(readers[1])[0], used_only
        if key not in self._data:
            self._data[key] = None  # the proof of a volatile data source comes round to itself
            try:
                self._data[key] = self._compare_data(old, new, readers, used_only=used_only)
            except CannotProve:
                del self._data[key]
                raise
        return self._data[key]

    def _compare_data(self, old: Part, new: Part, readers: _Readers, *, used_only: bool) -> Doubt | None:
        def values(plan: Plan, source: Part, reader: str) -> dict[str, Any]:
            if used_only:
                return data_sources.data_values(plan, source, reader)
            return data_sources.returned(plan, source.block, reader)

        compare: Callable[[Any, Any], set[Steps]] = data_sources.differences
        if not used_only:
            compare = data_sources.differences_in_shared_attributes
        before, again = values(self._base.plan, old, readers[0]), self._base.again
        volatile = data_sources.differences(before, values(again, old, readers[0])) if again else set()
        differing = compare(before, values(self._upgraded.plan, new, readers[1]))
        if any(not within(path, volatile) for path in differing):
            return Doubt(f"{new.label} returns something else", may_be_volatile=True)
        if not volatile:
            return None
        # What it returns proves nothing, so all that it could have made that from must be the same.
        doubt = self._prove((old.block, new.block), readers, frozenset(), runs_code=True)
        return doubt and Doubt(f"{new.label} returns something else in every plan, and what it reaches changes")


def _settled(entry: Entry, old: Values, new: Values, hidden: frozenset[Steps]) -> frozenset[str]:
    """The arguments that both plans show in full, and the blocks that the entry's action does not use."""
    if (
        entry.action is Action.OUTPUT
        or () in hidden
        or not isinstance(old.after, dict)
        or not isinstance(new.after, dict)
    ):
        return frozenset()
    # A write-only argument shows as null, also inside a block.
    shown = {name for name, value in new.after.items() if type(value) in _PRIMITIVES or _is_whole(value)}
    if old is not new:
        shown = {name for name in shown if same(new.after[name], old.after.get(name))}
    if block_of(entry.address).name.startswith("terraform_data."):
        # It stores the type of a value too, and a plan does not tell a list from a tuple or a set.
        shown = {name for name in shown if not isinstance(new.after[name], dict | list)}
    unused = {"provisioner", "connection"} if entry.action is Action.UPDATE else set()
    return frozenset(shown - {path[0] for path in hidden} | unused)


def _is_whole(value: Any) -> bool:
    return value is not None and not has_null_member(value)


def _origins(plan: Plan, block: BlockAddress) -> set[BlockAddress]:
    """Where the state has the block's objects."""
    return {block_of(old) for old, _ in plan.arrivals.get(block, ())} or {block}


def _paired(old: Mapping[_Key, Any], new: Mapping[_Key, Any]) -> Iterator[tuple[Any, Any]]:
    """The values of equal keys, then the others in their order, since a name may have changed."""
    yield from ((old[key], new[key]) for key in new if key in old)
    yield from zip_longest((old[key] for key in old if key not in new), (new[key] for key in new if key not in old))


def _first_difference(one: dict[str, str], other: dict[str, str]) -> str:
    return min((name for name in one.keys() | other.keys() if one.get(name) != other.get(name)), default="")
