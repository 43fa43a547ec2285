"""The wall around a shell, which can try more things than a plan in the same time."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from runners.engine.supervisor import Command, supervise
from runners.errors import RunnerError
from runners.git.access import git_environment
from runners.host import Host
from runners.host.scratch import scratch_folder
from runners.host.wall import Access, Wall, kernel
from runners.spec import Remote
from tests.runners.host.wall.canaries import is_alive
from tests.support.remotes import GitServer, serve
from tests.support.servers import wait_for


@pytest.fixture
def host(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/secret.key").write_text("key")
    return Host(home=tmp_path / "data", wall=Wall(hidden=(tmp_path / "etc/lockstep.env",)), time_limit=60)


@pytest.fixture
def scratch(host):
    with scratch_folder(host) as made:
        (made / "checkout").mkdir()
        yield made


def shell(script, scratch, host, on_line=None, **env):
    """What the script printed, or None if it failed."""
    files = {"stdout": scratch / "out", "stderr": scratch / "err"}
    env = {"PATH": "/usr/bin:/bin", "HOME": str(host.home.parent / "user"), **env}
    access = Access(scratch=scratch, folder=scratch / "checkout")
    command = Command(title="plan", argv=["sh", "-c", script], cwd=access.folder, env=env, access=access, **files)
    return None if supervise(command, host, on_line) else files["stdout"].read_text()


@pytest.mark.parametrize(
    "script",
    [
        "ln -s ../../../secret.key link",
        "ln -s ../out link",
        "ln -s /etc/hosts link",  # the worker might write there
        "ln -sfn ../../../secret.key committed",
        "mv committed link",
        "mkdir closed && ln -s / closed/link && chmod 500 closed",
        "mkfifo pipe",
        "mkdir $TMPDIR/folder && mkfifo $TMPDIR/folder/pipe && mv $TMPDIR/folder .",
        "mkdir -p .terraform/modules && mkfifo .terraform/modules/modules.json",
        "mkdir -p .terraform/modules && ln -s ../../../../../secret.key .terraform/modules/link",
        "mkdir -p .terraform/modules && ln -s / .terraform/modules/link",
        "mkdir -p .terraform/modules && ln -s /proc/self/environ .terraform/modules/link",
        "mkdir -p .terraform/modules && ln -s /dev/zero .terraform/modules/link",
    ],
)
def test_a_new_way_out_of_the_checkout_fails_the_run_and_is_removed(host, scratch, script):
    (scratch / "checkout/committed").symlink_to("/etc/passwd")
    with pytest.raises(RunnerError, match="leads out of its checkout"):
        shell(script, scratch, host)
    assert list((scratch / "checkout").iterdir()) == []


def test_a_link_is_found_in_a_folder_that_was_listed_before(host, scratch):
    (scratch / "checkout/a/b").mkdir(parents=True)
    time.sleep(0.05)  # a folder that has only just changed is listed again anyway
    with pytest.raises(RunnerError, match="left a/b/link"):
        shell("touch -r a/b $TMPDIR/then && ln -s / a/b/link && touch -r $TMPDIR/then a/b", scratch, host)


def test_committed_links_and_links_within_the_checkout_stay(host, scratch):
    (scratch / "checkout/committed").symlink_to("/etc/passwd")
    assert shell("echo text > file && ln -s file link && ln -s loop loop && cat link", scratch, host) == "text\n"
    assert (scratch / "checkout/committed").is_symlink()


@pytest.mark.parametrize("script", ["ln -sf ../../secret.key ../out", "mkfifo ../next", "cd .. && mv checkout moved"])
def test_the_workers_own_files_in_scratch_cannot_be_replaced(host, scratch, script):
    assert shell(script, scratch, host) is None


def test_a_hidden_file_leaves_its_neighbours_readable(host, scratch, repo, tmp_path):
    repo({"lockstep.env": "secret", "hosts": "open"}).rename(tmp_path / "etc")
    assert shell(f"cat {tmp_path}/etc/lockstep.env", scratch, host) is None
    assert shell(f"cd {tmp_path}/etc && ls && cat hosts", scratch, host) == "hosts\nlockstep.env\nopen"


def test_a_database_that_was_moved_and_linked_is_hidden_too(host, scratch, tmp_path):
    (tmp_path / "moved").write_text("rows")
    assert shell(f"cat {tmp_path}/moved", scratch, host) == "rows"
    (host.home / "lockstep.sqlite3").symlink_to(tmp_path / "moved")
    assert shell(f"cat {tmp_path}/moved", scratch, host) is None


def test_home_holds_copies_of_sign_ins_but_of_nothing_hidden(host, scratch, repo, tmp_path):
    files = {
        ".azure/token": "old",
        ".azure/key": f"-> {host.home}/secret.key",
        ".cache/helm/repository/index": "charts",
    }
    real = repo(files).rename(tmp_path / "user")
    script = "cd ~/.azure && cat token ../.cache/helm/repository/index && echo new > token && ! cat key"
    assert shell(script, scratch, host) == "oldcharts"
    assert (real / ".azure/token").read_text() == "old"


def test_tmpdir_is_in_scratch_and_short_enough_for_a_socket(tmp_path):
    host = Host(home=tmp_path / ("long" * 30), wall=Wall())
    with scratch_folder(host) as scratch:
        (scratch / "checkout").mkdir()
        name, made = shell('echo "$TMPDIR" && realpath "$(mktemp)"', scratch, host).split()
    assert len(name) <= 80
    assert Path(made).is_relative_to(scratch)
    assert not Path(name).is_symlink()


def test_git_fetches_from_inside_and_can_read_no_token(host, scratch, sandbox):
    head = sandbox.commit()
    sandbox.publish()
    with serve(GitServer(sandbox.root, "a-token")) as url:
        remote = Remote(url=f"{url}/remote.git", token="a-token")
        ask = f"echo url={remote.url} | git credential fill"
        with git_environment({}, remote, host, scratch=scratch) as env:
            assert head in shell(f"git ls-remote {remote.url}", scratch, host, **env)
            assert shell(ask, scratch, host, **env) is None
        # Lockstep's own git does hold the token, in a file that is outside the wall.
        with git_environment({}, remote, host) as env:
            assert "password=a-token" in subprocess.check_output(ask, shell=True, env=env, text=True)
            assert shell(ask, scratch, host, **env) is None


def test_nothing_outlives_a_worker_that_is_killed(host):
    program = (
        "import sys, pathlib; from tests.runners.host.wall.test_launch import Host, Wall, scratch_folder, shell\n"
        "host = Host(home=pathlib.Path(sys.argv[1]), wall=Wall())\n"
        "with scratch_folder(host) as scratch:\n"
        "    (scratch / 'checkout').mkdir()\n"
        "    script = '''setsid sh -c 'echo $$; exec sleep 60' & wait'''\n"
        "    shell(script, scratch, host, lambda line: print(int(line), flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", program, host.home], stdout=subprocess.PIPE) as worker:
        daemon = int(worker.stdout.readline())
        assert is_alive(daemon)
        worker.send_signal(signal.SIGKILL)
    wait_for(lambda: not is_alive(daemon), "the daemon to end", 30)


def test_nothing_runs_on_a_host_that_offers_no_wall(host, scratch, monkeypatch):
    monkeypatch.setattr(kernel, "_CREATE_RULESET", 9999)  # the kernel answers as one without Landlock does
    with pytest.raises(RunnerError, match=r"does not allow Landlock.*LOCKSTEP_WALL=off"):
        shell("touch ran", scratch, host)
    assert not (scratch / "checkout/ran").exists()
    assert shell("echo ran", scratch, Host(home=host.home)) == "ran\n"
