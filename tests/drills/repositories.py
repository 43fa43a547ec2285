"""Drills in which other repositories are sick. Each returns what it saw."""

import socket
import time
from threading import Event

from tests.support import remotes
from tests.support.servers import wait_for

STALLED = "The git server sent nothing"
TOKEN = "a-stored-secret"


def _healthy_work(site) -> float:
    """Scans the healthy repository and plans in it. Returns how long the scan took."""
    before, began = site.ask("scanned_at"), time.monotonic()
    site.ask("rescan")
    wait_for(lambda: time.sleep(0.2) or site.ask("scanned_at") != before, "the healthy scan")
    took = time.monotonic() - began
    site.plan("red")
    wait_for(lambda: time.sleep(0.2) or not site.ask("live"), "the healthy plan")
    return took


def _all_show_the_stall(site, began, seconds) -> float:
    wait_for(lambda: time.sleep(0.5) or all(STALLED in error for error in site.ask("sick_errors")), "the errors")
    took = time.monotonic() - began
    assert took < seconds or not site.timed, took
    site.ask("remove_sick")
    site.expect(red="destructive")
    return took


def fetch_stalls(site):
    """The server lists its branches, and then never sends their commits."""
    site.crew(1)
    server, stalled, over = remotes.GitServer(site.box.root, TOKEN), Event(), Event()

    def answer(request):
        if request.command == "POST":
            stalled.set()
            over.wait()
        return server(request)

    with remotes.serve(answer) as url:
        try:
            site.ask("add_repository", f"{url}/{site.box.repo.name}", "sick")
            assert stalled.wait(120)
            began = time.monotonic()
            scan = _healthy_work(site)
            assert site.ask("sick_errors") == [""], "the healthy repository waited for the sick one"
            shown = _all_show_the_stall(site, began, 60)
        finally:
            over.set()
    return f"another repository was scanned meanwhile, in {scan:.1f} s, and the stall was shown after {shown:.0f} s"


def ten_remotes_are_silent(site):
    """They take the connection and say nothing."""
    site.crew(1)
    with socket.create_server(("127.0.0.1", 0), backlog=100) as silent:
        began = time.monotonic()
        for number, scheme in enumerate(["http", "git"] * 5):
            url = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}/{number}.git"
            site.ask("add_repository", url, f"sick-{number}")
        first = _healthy_work(site)
        wait_for(lambda: time.sleep(0.5) or all(site.ask("sick_errors")), "the errors")
        shown = time.monotonic() - began
        site.ask("rescan", "sick")
        wait_for(lambda: site.ask("sick_jobs_running") == 2, "their share to be in use")
        later = _healthy_work(site)
        assert site.ask("sick_jobs_running") == 2
        assert (shown < 90 and later < 20) or not site.timed, (shown, later)
        _all_show_the_stall(site, time.monotonic(), 60)
    return (
        f"all showed the stall after {shown:.0f} s. A healthy scan took {first:.0f} s when all ten were new, "
        f"and {later:.1f} s when they were known and held 2 slots between them"
    )


def plans_stall_in_every_slot(site):
    """Both slots wait for a remote state that never comes, and then another repository has a plan."""
    site.crew(1)
    site.plan_halfway("red", "other")
    began = time.monotonic()
    site.ask("add_repository", str(site.box.repo), "healthy")
    wait_for(lambda: site.ask("scanned_at", "healthy"), "the scan")
    site.ask("start_campaign", site.upgrade, [], "healthy")
    wait_for(lambda: time.sleep(0.5) or any(run["verdict"] for run in site.runs()), "the healthy plan")
    took = time.monotonic() - began
    assert took < 70 or not site.timed, took
    assert [run["name"] for run in site.runs() if run["verdict"]] == ["green"]
    assert all("has done nothing for 25 s" in site.said(name) for name in ("red", "other"))
    assert sum("gave its slot to another repository" in site.said(name) for name in ("red", "other")) == 1
    site.upstream.release()
    site.expect(green="no_changes", red="destructive", other="no_changes")
    return f"one gave way, the healthy plan ended {took:.0f} s after they stalled, and both ended once they could"
