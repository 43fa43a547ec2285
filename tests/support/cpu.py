"""The CPU seconds of a command and of everything that it starts. Linux only."""

import ctypes
import os
import resource
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Measured:
    seconds: float
    status: int
    stdout: str
    stderr: str


def measure(*argv, cwd=None, env=None) -> Measured:
    """The kernel counts only descendants that were waited for, so a fresh process adopts and awaits the orphans."""
    done = subprocess.run([sys.executable, "-I", __file__, *argv], cwd=cwd, env=env, text=True, capture_output=True)
    stderr, _, seconds = done.stderr.rpartition("\n")
    return Measured(float(seconds), done.returncode, done.stdout, stderr)


def _adopt_and_run(argv) -> int:
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "Cannot adopt orphans")
    status = subprocess.call(argv)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    sys.stderr.write(f"\n{usage.ru_utime + usage.ru_stime}")
    return status


if __name__ == "__main__":
    sys.exit(_adopt_and_run(sys.argv[1:]))
