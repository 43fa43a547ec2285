"""What a run must check when its changes are someone's own head, which may even name another state."""

from collections.abc import Iterator

from runners.errors import RunnerError, StateMoved
from runners.plans.state import State, read_state
from runners.result import Hazard
from runners.run.checkouts import Side
from runners.run.planner import Planner
from runners.run.untested import blocking
from runners.spec import Footprint
from runners.verdict.reach.configuration import CannotProve, Configuration, SideOnDisk
from runners.verdict.reach.reading import Reading
from runners.words import listed


def untested(footprint: Footprint) -> Iterator[Hazard]:
    for message in footprint.written.untested if footprint.written else ():
        yield blocking(message, "head", [message])


def notes(footprint: Footprint) -> tuple[str, ...]:
    return footprint.written.notes if footprint.written else ()


def require_same_state(planner: Planner, of_base: State, of_head: State) -> None:
    """An empty plan against another state says nothing about what the base manages."""
    if _is_same(of_base, of_head):
        return
    if not _is_same(read_state(planner.stored_state()), of_head):
        raise StateMoved
    if of_head.is_empty:
        other = "an empty one"
    else:
        other = "a copy that differs" if of_base.lineage == of_head.lineage else "an unrelated one"
    raise RunnerError(
        f"The head does not use the base's state, but {other}, so their plans cannot be compared. "
        "Look at what it changes in the backend or the workspace. If it moves the state, read its plan yourself."
    )


def other_backend(planner: Planner) -> Iterator[Hazard]:
    """A copy of a state looks like the state itself, until one of them is applied."""
    base, head = planner.backend_settings(Side.BASE), planner.backend_settings(Side.UPGRADED)
    if names := sorted(name for name in base.keys() | head.keys() if base.get(name) != head.get(name)):
        message = (
            f"The head changes the backend's {listed(names, 10)}. Both sides read the same state today, but Lockstep "
            "cannot tell a state from its copy. Check that your pipeline will write where it should."
        )
        yield blocking(message, "backend", names)


def other_encryption(base: SideOnDisk, head: SideOnDisk) -> Iterator[Hazard]:
    if _encryption(base) != _encryption(head):
        message = (
            "The head changes how the state or the plan is encrypted. The next apply rewrites the state, which no "
            "plan shows. Check that everything which reads it has the key."
        )
        yield blocking(message, "encryption", [])


def _encryption(side: SideOnDisk) -> list[list[str]]:
    try:
        root = Configuration(side).module(())
        return [Reading(body, root).tokens for body in root.encryption]
    except CannotProve:  # the engine has read what Lockstep cannot, so the bytes stand in
        texts = (file.read_text(errors="replace") for file in sorted(side.root.glob("*.t*")) if file.is_file())
        return [[text] for text in texts if "encryption" in text]


def unknown_base_state() -> Hazard:
    message = (
        "The base's state could not be read, so whether the head still uses that state is not known. "
        "If the head repairs the base, check that it leaves the backend and the workspace alone."
    )
    return blocking(message, "state", [])


def _is_same(one: State, other: State) -> bool:
    return (one.lineage, one.serial) == (other.lineage, other.serial) and one.same_objects(other)
