import os
import sys
import threading
import time
from dataclasses import replace

import pytest

from runners.engine import supervisor
from runners.engine.supervisor import Command, supervise
from runners.errors import Cancelled, RunnerError
from runners.host import Host, process
from runners.host.wall import Access


def shell(tmp_path, script):
    files = {"stdout": tmp_path / "out", "stderr": tmp_path / "err"}
    access = Access(scratch=tmp_path, folder=tmp_path)
    return Command(title="plan", argv=["sh", "-c", script], cwd=tmp_path, env=os.environ, access=access, **files)


def test_lines_arrive_whole_and_while_the_command_runs(tmp_path):
    lines = []

    def on_line(line):
        lines.append(line)
        (tmp_path / "seen").touch()

    script = "printf 'one\\ntw'; until [ -e seen ]; do sleep 0.02; done; echo o; exit 2"
    assert supervise(shell(tmp_path, script), Host(home=tmp_path, time_limit=20), on_line) == 2
    assert lines == [b"one\n", b"two\n"]


def test_the_time_limit_ends_children_that_ignore_the_interrupt(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.1)
    script = "trap '' INT; (while :; do echo >> alive; sleep 0.02; done) & wait"
    with pytest.raises(RunnerError, match=r"time limit of 0\.5 s"):
        supervise(shell(tmp_path, script), Host(home=tmp_path, time_limit=0.5))
    time.sleep(0.1)
    (tmp_path / "alive").unlink()
    time.sleep(0.2)
    assert not (tmp_path / "alive").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux says what a process does.")
def test_a_command_that_only_waits_is_stalled_until_a_child_of_any_thread_works(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "STALL_SECONDS", 0.2)
    os.mkfifo(tmp_path / "go")
    (tmp_path / "engine.py").write_text(
        "import subprocess, threading\n"
        "threading.Thread(target=subprocess.run, args=['read _ < go; yes > /dev/null'], kwargs={'shell': True}).start()"
    )
    said = []
    host = Host(home=tmp_path, progress=said.append, time_limit=30)

    def works_again():
        if host.stalled.is_set() and (tmp_path / "go").exists():
            (tmp_path / "go").write_text("\n")
            (tmp_path / "go").unlink()
        return not ((tmp_path / "go").exists() or host.stalled.is_set())

    assert supervise(shell(tmp_path, f"exec {sys.executable} engine.py"), host, has_served=works_again) == -9
    assert [line.partition(". It")[0] for line in said] == ["plan has done nothing for 0.2 s"]


def test_cancel_interrupts_before_it_kills(tmp_path):
    cancel = threading.Event()
    script = "trap 'touch interrupted; exit' INT; echo ready; while :; do sleep 0.02; done"
    with pytest.raises(Cancelled):
        supervise(shell(tmp_path, script), Host(home=tmp_path, cancel=cancel), lambda line: cancel.set())
    assert (tmp_path / "interrupted").exists()


def test_endless_output_is_stopped(tmp_path):
    with pytest.raises(RunnerError, match="more than the limit of 1 MB"):
        supervise(replace(shell(tmp_path, "exec yes"), max_output=1 << 20), Host(home=tmp_path))
