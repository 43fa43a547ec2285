"""Who pins a module, and which of them a trial's budget goes to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence

from django.db.models import F
from msgspec.structs import replace

from campaigns.models import Environment, Pin, Repository
from campaigns.models.trial import Consumer
from runners.source.tree import ProblemKind
from runners.spec import UpgradeKind
from runners.words import counted, listed


def of(source: str) -> list[Consumer]:
    """As of the last scans, with the earliest stage first."""
    pins = Pin.objects.filter(kind=UpgradeKind.MODULE, source=source)
    refs: dict[int, set[str]] = defaultdict(set)
    for pk, ref in pins.values_list("environment", "constraint"):
        refs[pk].add(ref or "no ref")
    environments = Environment.objects.in_use().filter(pk__in=pins.values("environment"))
    in_order = environments.order_by(F("stage__position").asc(nulls_last=True), "repository__name", "name")
    columns = "pk", "name", "repository", "repository__name", "branch", "repository__base_branch", "stage__name"
    return [
        Consumer(
            environment_id=pk,
            environment=name,
            repository_id=owner,
            repository=repository,
            branch=branch or base_branch,
            stage=stage or "",
            pinned=", ".join(sorted(refs[pk])),
        )
        for pk, name, owner, repository, branch, base_branch, stage in in_order.values_list(*columns)
    ]


def within(consumers: Sequence[Consumer], budget: int, stages: Collection[str]) -> list[Consumer]:
    """The same consumers, each with the reason if it is left out. No stages means all of them.

    Copies of one root mostly break alike. So the repositories take turns, and so do the refs that one of them pins.
    """
    eligible = [each for each in consumers if not stages or each.stage in stages]
    by_ref = _taking_turns(eligible, lambda each: (each.repository_id, each.pinned))
    by_repository = _taking_turns(by_ref, lambda each: each.repository_id)
    reasons = dict.fromkeys(eligible, f"It is beyond the budget of {counted(budget, 'environment')}.")
    reasons |= dict.fromkeys(by_repository[:budget], "")
    return [replace(each, left_out=reasons.get(each, "Its stage was not chosen.")) for each in consumers]


def _taking_turns(consumers: Sequence[Consumer], group_of: Callable[[Consumer], Hashable]) -> list[Consumer]:
    """The first of every group, then the second of every group, and so on."""
    sizes: Counter[Hashable] = Counter()
    turns = {}
    for consumer in consumers:
        turns[consumer] = sizes[group_of(consumer)]
        sizes[group_of(consumer)] += 1
    return sorted(consumers, key=turns.__getitem__)


def blind_spots(consumers: Sequence[Consumer]) -> list[str]:
    """Where a scan could not tell whether there is another consumer."""
    repositories = Repository.objects.filter(archived_at=None)
    unscanned = repositories.filter(scanned_at=None).values_list("name", flat=True)
    failing = repositories.exclude(scanned_at=None).exclude(scan_error="").values_list("name", flat=True)
    unreadable = Environment.objects.in_use().exclude(unreadable="").values_list("pk", "repository__name", "name")
    unread = [
        f"{name}: {problem['file']}:{problem['line']}"
        for name, problems in repositories.values_list("name", "problems")
        for problem in problems
        if problem["kind"] == ProblemKind.UNREAD_PIN
    ]
    known = {each.environment_id for each in consumers}
    places = {
        "Not scanned yet": list(unscanned),
        "The last scan failed, so an older one was used": list(failing),
        "A file could not be read": [f"{repository}: {name}" for pk, repository, name in unreadable if pk not in known],
        "Only a run can tell a source": unread,
    }
    return [f"{cause}: {listed(names)}." for cause, names in places.items() if names]
