"""Comparing what two parts reach in the source, step by step."""

from dataclasses import dataclass, field
from functools import cached_property

from runners.plans.addresses import BlockAddress, block_of, keys_of, split
from runners.plans.plan import Plan
from runners.plans.state import Object
from runners.plans.values import decode, is_empty
from runners.verdict.reach.parts import Kind, Part

_READ_THE_CHECKOUT = ("data.external.", "data.local_")


@dataclass
class Outcome:
    """Of comparing two blocks. What is left depends on the instance, or on files."""

    difference: str = ""
    lost: str = ""  # why some source could not be followed
    any_file: str = ""  # why it may read any file within its reach
    data: list[tuple[Part, Part]] = field(default_factory=list)
    uses_key: bool = False


class SourceComparison:
    def __init__(self, base: Plan, upgraded: Plan) -> None:
        self._base, self._upgraded = base, upgraded
        self._filled: dict[tuple[BlockAddress, str], bool] = {}

    def compare(self, base: Part, upgraded: Part, block: BlockAddress) -> Outcome:
        outcome = Outcome()
        pending = [(base, upgraded, False)]
        seen = set(pending)
        for old, new, configures in pending:  # breadth first, so the nearest difference is the one named
            if old.kind is new.kind is Kind.RESOURCE:
                outcome.difference = self._resource_difference(old, new, block)
            elif old.kind is new.kind is Kind.CALL:
                if old.label != new.label and old.text != new.text:
                    outcome.difference = f"{new.label} is not the module that the base refers to"
            elif old.kind is new.kind is Kind.DATA and not configures:
                outcome.data.append((old, new))
            elif _go_on(old, new, outcome):
                if new.kind is Kind.DATA and new.block.name.startswith(_READ_THE_CHECKOUT):
                    outcome.any_file = f"{new.label} configures its provider"
                # A provider's credentials often come from a data source, and differ in every plan.
                configures = configures or new.kind is Kind.PROVIDER
                pairs = ((one, other, configures) for one, other in zip(old.parts, new.parts, strict=True))
                fresh = [pair for pair in dict.fromkeys(pairs) if pair not in seen]
                seen.update(fresh)
                pending += fresh
            if outcome.difference:
                break
        return outcome

    def _resource_difference(self, old: Part, new: Part, reader: BlockAddress) -> str:
        """A resource has entries of its own, but none says that a name now means another object, or gains a value."""
        if _origin(self._base, old.block, reader) != _origin(self._upgraded, new.block, reader):
            return f"{new.label} is not the object that the base refers to"
        if new.attribute is not None and old.block in self._changed_by_the_base_alone:
            return f"only the base changes {new.label}, which it refers to"
        if new.attribute is not None and self._is_filled(new.block, new.attribute):
            return f"{new.label} has a value that it lacks in the base"
        return ""

    @cached_property
    def _changed_by_the_base_alone(self) -> set[BlockAddress]:
        alone = (entry for key, entry in self._base.entries.items() if key not in self._upgraded.entries)
        return {block_of(entry.address) for entry in alone}

    def _is_filled(self, block: BlockAddress, attribute: str) -> bool:
        if (block, attribute) not in self._filled:
            base, upgraded = self._base.managed, self._upgraded.managed
            self._filled[block, attribute] = any(
                base[key].values != upgraded[key].values and _gains_value(base[key], upgraded[key], attribute)
                for key in self._upgraded.managed_by_block.get(block, ())
                if key in base
            )
        return self._filled[block, attribute]


def _go_on(old: Part, new: Part, outcome: Outcome) -> bool:
    """Notes what two pieces of source show. True if they are alike, so that what they refer to comes next."""
    if (old.kind, old.text) != (new.kind, new.text):
        outcome.difference = "a file that it reads changes" if new.kind is Kind.ANY_FILE else f"{new.label} changes"
        return False
    if lost := next((part for part in (*new.parts, *old.parts) if part.kind is Kind.LOST), None):
        outcome.lost = outcome.lost or lost.label
        return False
    if len(old.parts) != len(new.parts):
        outcome.difference = f"what {new.label} refers to changes"
        return False
    outcome.uses_key |= new.kind is Kind.INSTANCE_KEY
    if new.kind is Kind.ANY_FILE:
        outcome.any_file = new.label
    return True


def _gains_value(old: Object, new: Object, attribute: str) -> bool:
    before, after = decode(old.values) or {}, decode(new.values) or {}
    names = [attribute] if attribute else before
    return any(is_empty(before.get(name)) and not is_empty(after.get(name)) for name in names)


def _origin(plan: Plan, block: BlockAddress, reader: BlockAddress) -> object:
    """Equal on two sides if each instance of the two blocks is the same stored object."""
    moves = plan.arrivals.get(block)
    if not moves:
        return block
    # Instances of one module move together, so between its blocks only their own keys matter.
    part = (lambda address: split(address)[1]) if block.module == reader.module else str
    blocks = {block_of(old) for old, _ in moves}
    if len(blocks) == 1 and all(keys_of(part(old)) == keys_of(part(new)) for old, new in moves):
        return blocks.pop()
    return moves
