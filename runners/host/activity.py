"""Whether a program and its descendants are doing anything, as Linux accounts for it."""

import time
from contextlib import suppress
from pathlib import Path

# A program that only polls a silent socket uses less than this, in hundredths of a second.
_IDLE_TICKS = 20
# An engine that waits still prints "Still reading", and Terragrunt passes that on.
_IDLE_BYTES = 8192


class Activity:
    def __init__(self, pid: int) -> None:
        self._pid, self._counts, self._active_at = pid, (0, 0), time.monotonic()

    def idle_seconds(self) -> float:
        """How long they have moved no byte and done no real work. Always 0 where the system does not say."""
        try:
            moved, ticks = _counts(self._pid)
        except OSError:
            self._active_at = time.monotonic()
        else:
            if moved != self._counts[0] or abs(ticks - self._counts[1]) > _IDLE_TICKS:
                self._counts, self._active_at = (moved, ticks), time.monotonic()
        return time.monotonic() - self._active_at


class Spells:
    """Looks once in each spell of time, which costs a short command nothing."""

    def __init__(self, pid: int, seconds: float) -> None:
        self._pid, self._seconds = pid, seconds
        self._counts, self._began, self._was_idle = (0, 0), time.monotonic(), False

    def last_was_idle(self) -> bool:
        """Whether they moved next to no data in the last whole spell, and did no real work."""
        if time.monotonic() - self._began >= self._seconds:
            before, self._began, self._was_idle = self._counts, time.monotonic(), False
            with suppress(OSError):
                moved, ticks = self._counts = _counts(self._pid)
                self._was_idle = abs(moved - before[0]) <= _IDLE_BYTES and abs(ticks - before[1]) <= _IDLE_TICKS
        return self._was_idle


def _counts(pid: int) -> tuple[int, int]:
    folder = Path(f"/proc/{pid}")
    read, written = (folder / "io").read_bytes().split()[1:4:2]
    user, system = (folder / "stat").read_bytes().rpartition(b")")[2].split()[11:13]
    moved, ticks = int(read) + int(written), int(user) + int(system)
    # Each thread has children of its own.
    for child in b"".join(file.read_bytes() for file in folder.glob("task/*/children")).split():
        more_moved, more_ticks = _counts(int(child))
        moved, ticks = moved + more_moved, ticks + more_ticks
    return moved, ticks
