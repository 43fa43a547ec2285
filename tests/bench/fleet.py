"""Times the page of a fleet of 200 repositories and 10,000 environments, on PostgreSQL.

A process keeps what it has worked out of each repository. "Loaded whole" is its first sight of the fleet. A change in a
repository that all the others read costs as much.
"""

from tests.bench._postgres import analyse, cpu_seconds, django_on_postgres
from tests.bench.pages import PAGE, Browser, Figure, end_a_run, hold_to_limits, results

REPOSITORIES, ENVIRONMENTS_EACH = 200, 50


def large_fleet(operator, approver):
    """The worst case for a gate: all but three environments of each repository are in dev.

    Each reads one state of its own repository, and one of the first repository.
    """
    from campaigns.workflow.steps import reads
    from runners.result import StateRead
    from tests.support import large
    from tests.support.fleets import Member, StagedFleet

    class LargeMember(Member, large.Large):
        pass

    layouts = [large.names(ENVIRONMENTS_EACH)] * REPOSITORIES
    it = StagedFleet(operator, approver, *layouts, member=LargeMember)
    found = []
    for number, member in enumerate(it):
        for name, environment in member.environments.items():
            keys = f"{number}/dev-00001", "0/dev-00000"
            read = [StateRead(address=f"data.terraform_remote_state.it{n}", key=key) for n, key in enumerate(keys)]
            found.append((environment, reads.Found(f"{number}/{name}", "", read)))
    reads.replace_scanned(found)
    return it


def figures(browser, it, approver):
    from django.utils import timezone

    from campaigns.queries import fleet_board, fleet_members
    from campaigns.workflow import fleet_decisions
    from campaigns.workflow.reviews import LONGEST_WAIVER

    page, members = it.fleet.get_absolute_url(), it.members

    def end_runs(*some):
        return lambda: [end_a_run(member) for member in some]

    for member in members[10:]:
        member.plan(results(member.files))
    analyse()
    red = len([name for name in results(members[0].files) if name.startswith("dev")]) * len(members[10:])
    assert f"in <b>{red} environments</b>" in browser.get(page).text
    yield from browser.time_live("Planning", PAGE, page)
    yield browser.time("After a run ended in each of 8 repositories", PAGE, page, before=end_runs(*members[1:9]))
    yield browser.time("After a run ended in the one that all read", None, page, before=end_runs(members[0]))
    yield browser.time("Loaded whole", None, page, before=fleet_members.forget)
    yield browser.time("The home page", PAGE, "/")

    it.plan()
    stage = fleet_board.load(it.pk).stage("dev")
    seen, until = stage.reviewable(approver), timezone.now() + LONGEST_WAIVER / 2
    began = cpu_seconds()
    fleet_decisions.waive(it.fleet, "dev", seen, stage.lines[0].fingerprints, "Intended", until, by=approver)
    yield Figure("One waiver in 190 repositories, timed once", None, (cpu_seconds() - began) * 1000, 0, locks=False)
    analyse()
    assert f"Promote dev in {REPOSITORIES} repositories" in browser.get(page).text
    yield browser.time("Waived and ready", PAGE, page)
    yield browser.time("Waived and ready, loaded whole", None, page, before=fleet_members.forget)


def main():
    with django_on_postgres():
        from tests.support.staged import person

        operator, approver = person("operator", "operator"), person("approver", "approver")
        browser = Browser(SERVER_NAME="localhost")
        browser.force_login(person("everyone", "admin", "operator", "approver", "auditor"))  # sees every form
        found = list(figures(browser, large_fleet(operator, approver), approver))
    size = f"{REPOSITORIES} repositories, {REPOSITORIES * ENVIRONMENTS_EACH:,} environments"
    print(f"fleet: the page of {size}; median CPU time, with PostgreSQL's")
    hold_to_limits(found)


if __name__ == "__main__":
    main()
