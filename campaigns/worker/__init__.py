"""What a worker process does. Each kind of job works outside any transaction and returns the write that stores it."""

from collections.abc import Callable

Store = Callable[[], None]


def nothing() -> None:
    """The write of a job that is no longer wanted."""
