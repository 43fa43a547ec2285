"""Watch one engine command: its output, its time and its caller's patience."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from runners.errors import Cancelled, RunnerError
from runners.host import Host
from runners.host.activity import Spells
from runners.host.wall import Access
from runners.host.wall.launch import launch

MAX_OUTPUT = 1024 * 1024 * 1024
STALL_SECONDS = 25  # a stall is seen within twice this


@dataclass(frozen=True, kw_only=True)
class Command:
    title: str  # what messages call it, such as "terraform plan"
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    access: Access
    stdout: Path  # files, since a provider that holds a pipe open would keep its reader waiting
    stderr: Path
    max_output: int = MAX_OUTPUT


def supervise(
    command: Command,
    host: Host,
    on_line: Callable[[bytes], None] | None = None,
    has_served: Callable[[], bool] | None = None,
) -> int:
    """Return the exit status. However this returns or raises, the engine and its providers have ended.

    `has_served` is asked again and again. Once it says yes or raises, the command is killed without a warning.
    """
    deadline = time.monotonic() + host.time_limit
    _check_cancel(host)
    try:
        with (
            command.stdout.open("wb") as stdout,
            command.stderr.open("wb") as stderr,
            command.stdout.open("rb") as tail,
            launch(
                command.argv, command.access, host, cwd=command.cwd, env=command.env, stdout=stdout, stderr=stderr
            ) as process,
        ):
            spells = Spells(process.pid, STALL_SECONDS)
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.03)
                _check_cancel(host)
                _check_size(command, stdout, stderr)
                if on_line:
                    _forward(tail, on_line)
                if has_served:
                    _kill_once(has_served, process)
                if process.returncode is not None:
                    return process.returncode
                _note_stall(spells.last_was_idle(), command, host)
                if time.monotonic() > deadline:
                    raise RunnerError(
                        f"{command.title} did not finish within the time limit of {host.time_limit:g} s. "
                        "Look for a provider that hangs, or raise the limit."
                    )
    except OSError as error:
        raise RunnerError(f"Cannot run {command.title}: {error}. Check the engine and the free disk space.") from error
    finally:
        host.stalled.clear()


def _note_stall(is_idle: bool, command: Command, host: Host) -> None:
    """It goes on, since a provider may rightly wait for long, as when an API throttles it."""
    if not is_idle:
        host.stalled.clear()
    elif not host.stalled.is_set():
        host.progress(
            f"{command.title} has done nothing for {STALL_SECONDS:g} s. "
            "It may be waiting for a backend, a provider's API or a module's server"
        )
        host.stalled.set()


def _kill_once(has_served: Callable[[], bool], process: "subprocess.Popen[bytes]") -> None:
    must_end = True
    try:
        must_end = has_served()
    finally:
        if must_end:
            process.kill()
            process.wait()


def _check_cancel(host: Host) -> None:
    if host.cancel.is_set():
        raise Cancelled


def _check_size(command: Command, *outputs: IO[bytes]) -> None:
    if sum(os.fstat(output.fileno()).st_size for output in outputs) > command.max_output:
        raise RunnerError(
            f"{command.title} wrote more than the limit of {command.max_output >> 20} MB. "
            "Split the root into smaller states."
        )


def _forward(tail: IO[bytes], on_line: Callable[[bytes], None]) -> None:
    """Pass on whole lines only: half a secret would get past the scrubber. Stop at what was there at the start."""
    position = tail.tell()
    end = tail.seek(0, 2)
    tail.seek(position)
    while position < end and (line := tail.readline(end - position)).endswith(b"\n"):
        position += len(line)
        on_line(line)
    tail.seek(position)
