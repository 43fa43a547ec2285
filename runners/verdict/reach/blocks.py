"""What a block does at an apply, beyond what its plan shows."""

import re
from collections.abc import Iterable, Iterator

from runners.hcl.expressions import Expression
from runners.plans.values import Steps
from runners.result import Action
from runners.source.patterns import READERS
from runners.verdict.reach.configuration import Body

_CONDITIONS = ("precondition", "postcondition", "validation", "assert")
_MORE_THAN_THE_KEY = re.compile(r"\beach\b(?!\.key\b)")
_READS = re.compile(rf"\b({READERS.pattern})\b")


def runs_code(bodies: Iterable[Body], action: Action) -> bool:
    return any(
        runs_code_on_any_change(each) or (action is not Action.UPDATE and has_provisioner(each)) for each in bodies
    )


def has_provisioner(body: Body) -> bool:
    return any(block.type == "provisioner" for block in body.blocks)


def runs_code_on_any_change(body: Body) -> bool:
    """A provisioner runs only at a create or a delete. These run whenever the block has an entry."""
    if body.type == "data":
        return body.labels[0] == "external"
    return any(inner.type == "action_trigger" for block in body.blocks for inner in block.blocks)


def has_write_only_argument(body: Body) -> bool:
    """A plan leaves out the value of one. By convention its name ends in `_wo`."""
    for name, attribute in body.attributes.items():
        # In JSON a nested block reads as an object.
        if name.endswith("_wo") or (attribute.source.name.endswith(".json") and '_wo" =' in attribute.text):
            return True
    return any(map(has_write_only_argument, body.blocks))


def configures(body: Body, path: Steps) -> bool:
    """Whether the value at this path of a plan comes from the block. Any other is the provider's to work out."""
    names = [step for step in path if isinstance(step, str)]
    if body.type == "output" or not names or names[0] in body.attributes:
        return True
    if "dynamic" in body.attributes:  # in JSON a dynamic block reads as an object
        return True
    for block in body.blocks:
        if block.generates == names[0]:
            contents = (
                [inner for inner in block.blocks if inner.type == "content"] if block.type == "dynamic" else [block]
            )
            if not contents or any(configures(content, tuple(names[1:])) for content in contents):
                return True
    return False


def uses_each(body: Body) -> bool:
    return any(re.search(r"\beach\b", text) for text in _texts(body.without("for_each")))


def uses_only_its_key(body: Body) -> bool:
    """Whether it takes nothing from `for_each` but the key, and reads no file by it."""
    text = " ".join(_texts(body.without("for_each")))
    return not _READS.search(text) and (repeats_over_set(body) or not _MORE_THAN_THE_KEY.search(text))


def repeats_over_set(body: Body) -> bool:
    """The values of a set are its keys, which every plan knows."""
    for_each = body.attributes.get("for_each")
    return for_each is not None and Expression.of(for_each).plain.function == "toset"


def _texts(body: Body) -> Iterator[str]:
    yield from (attribute.text for attribute in body.attributes.values())
    for block in body.blocks:
        yield from _texts(block)


def has_telling_messages(check: Body) -> bool:
    """Whether a plan's messages say which assertions fail. One with a sensitive value is not even listed."""
    written = [block.attributes.get("error_message") for block in check.blocks if block.type == "assert"]
    messages = {message.string.value for message in written if message and message.string}
    return "assert" not in check.attributes and len(messages) == len(written)


def conditions(body: Body) -> list[Body]:
    """Each without its message. In JSON, some of these blocks read as objects."""
    found = [body.only("condition")] if body.type in _CONDITIONS else []
    found += [body.only(name) for name in _CONDITIONS if name in body.attributes]
    return found + [condition for block in body.blocks for condition in conditions(block)]
