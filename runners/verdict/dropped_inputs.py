"""The inputs that a release no longer takes. The engine passes over a TF_VAR_ variable that nothing declares."""

from collections.abc import Iterator
from contextlib import suppress

from runners.verdict.reach.configuration import CannotProve, Configuration
from runners.words import listed


def dropped_inputs(base: Configuration, upgraded: Configuration, subject: str) -> Iterator[str]:
    """A note, since a plan shows whatever effect they have today."""
    given = [name.removeprefix("TF_VAR_") for name in upgraded.tree.environment if name.startswith("TF_VAR_")]
    with suppress(CannotProve):
        gone = base.module(()).declared.keys() - upgraded.module(()).declared.keys() if given else set()
        if names := sorted(name for name in given if f"var.{name}" in gone):
            yield (
                f"With the {subject}, the module no longer declares the input {listed(names, 10)}, so the value that "
                "it is given is ignored. If it has a new name, rename it."
            )
