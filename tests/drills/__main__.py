"""`make drill`. Names on the command line choose the drills whose names hold them."""

import signal
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path

from tests.drills import clock, engines, host, repositories, services, workers
from tests.drills.site import Site
from tests.support.servers import Postgres

TEAM = (
    services.every_message_delivered_twice,
    services.celery_shows_what_runs_where,
    services.redis_restarted_empty,
    repositories.fetch_stalls,
    repositories.ten_remotes_are_silent,
    services.postgresql_restarted,
    engines.run_cancelled,
    engines.worker_started_with_sigint_ignored,
    engines.network_fails,
    engines.scratch_disk_full,
    engines.provider_corrupt_in_the_store,
    engines.provider_hangs_until_cancel,
    engines.provider_hangs_until_its_worker_dies,
    workers.worker_interrupted,
    workers.worker_drained_by_sigterm,
    workers.worker_loses_its_second_process,
    engines.provider_hangs_past_the_time_limit,
    workers.worker_killed_in_a_plan,
    workers.worker_frozen_in_a_plan,
    workers.worker_frozen_with_a_result,
    services.postgresql_away_past_the_lease,
    services.team_restored_from_a_backup,
    host.postgresql_disk_full,
    host.secret_key_wrong,
)
EMBEDDED = (
    workers.embedded_server_killed_in_a_plan,
    workers.embedded_server_loses_its_first_process,
    workers.two_embedded_servers_on_one_folder,
    clock.clock_set_back_a_day,
    services.embedded_restored_from_a_backup,
    host.data_disk_full,
    host.secret_key_lost,  # after those that read the stored secret, which it gives up
)
MANY = ["green", *(f"{'green' if number % 5 else 'red'}-{number}" for number in range(1, 200))]


def hold(drills, *, team: bool, **estate) -> list[str]:
    """Prints and returns how each drill went. The drill after a failure gets a new installation."""
    outcomes, left = [], [drill for drill in drills if any(word in drill.__name__ for word in sys.argv[1:] or [""])]
    while left:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lockstep-drill-")))
            if postgres := Postgres() if team else None:
                stack.callback(postgres.stop)
            site = stack.enter_context(Site(folder, postgres, timed=True).running(**estate))
            while left:
                outcomes.append(_one(site, left.pop(0)))
                if outcomes[-1] == "FAILED":
                    break
    return outcomes


def _one(site, drill) -> str:
    try:
        outcome, seen = "survived", site.survive(drill)
    except engines.NotPossibleHere as reason:
        outcome, seen = "skipped", reason
    except AssertionError:
        outcome, seen = "FAILED", traceback.format_exc()
    print(f"{outcome:9}{drill.__name__.replace('_', ' ')}: {seen}", flush=True)
    return outcome


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what it started is stopped
    print("After each drill: every run has one result and none is falsely green; no engine, scratch folder or plan")
    print("file is left; no state was written; the audit chain verifies.\n", flush=True)
    outcomes = hold(TEAM, team=True, provider=True) + hold(EMBEDDED, team=False)
    outcomes += hold([repositories.plans_stall_in_every_slot], team=True)  # it leaves a second campaign
    outcomes += hold([workers.random_kills], team=True, names=MANY)
    print(f"\nSurvived {outcomes.count('survived')} of {len(outcomes)}.")
    sys.exit("FAILED" in outcomes or not outcomes)
