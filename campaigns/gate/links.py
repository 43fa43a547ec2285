"""Which environments read which, as the stored reads and states say."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet

from campaigns.models import Campaign, Environment, Read, Writer

T = TypeVar("T")

WRITER = "key__writers__environment"


def matched(reads: QuerySet[Read]) -> QuerySet[Any]:
    """A row for each environment that one of them reads, whose id is `writer`. Reading one's own state is left out."""
    joined = reads.annotate(writer=F(WRITER))
    return joined.filter(Q(writer__lt=F("environment")) | Q(writer__gt=F("environment")))


def unmatched(reads: QuerySet[Read]) -> QuerySet[Read]:
    """Those that name no environment's state. What a scan could not work out counts until a plan has."""
    planned = Read.objects.filter(environment=OuterRef("environment"), is_from_a_plan=True)
    # Terragrunt does not say under which name it asked for a unit's outputs.
    is_planned = Exists(planned.filter(address=OuterRef("address"))) | (
        Q(address__startswith="dependency.") & Exists(planned.filter(address="dependency"))
    )
    unanswered = reads.filter(Q(is_from_a_plan=True) | ~is_planned)
    return unanswered.filter(~Exists(Writer.objects.filter(key=OuterRef("key"))))


def unplaced(environments: QuerySet[Environment]) -> QuerySet[Environment]:
    """Those whose files and settings do not say where their state is. Any unmatched read may be of one of them."""
    return environments.filter(~Exists(Writer.objects.filter(environment=OuterRef("pk"), is_of_a_unit=False)))


def readers_of(environment: Environment) -> QuerySet[Environment]:
    return _making(Read.objects.filter(key__writers__environment=environment), environment)


def possible_readers_of(environment: Environment) -> QuerySet[Environment]:
    """Those with a read that matches no environment and may be of this one. Its known readers are left out."""
    doubts = unmatched(Read.objects.all())
    if not unplaced(Environment.objects.filter(pk=environment.pk)).exists():
        doubts = doubts.exclude(problem="")
    return _making(doubts, environment).exclude(pk__in=readers_of(environment).values("pk"))


def _making(reads: QuerySet[Read], environment: Environment) -> QuerySet[Environment]:
    readers = Environment.objects.in_use().filter(pk__in=reads.values("environment")).exclude(pk=environment.pk)
    return readers.select_related("repository").defer("repository__problems").order_by("repository__name", "name")


def edition() -> list[object]:
    """Changes whenever any read or any state's key does, since their rows are only added and deleted."""
    return [model.objects.aggregate(Count("pk"), Max("pk")) for model in (Read, Writer)]


def label(name: str, repository: str, *, is_here: bool) -> str:
    return name if is_here else f"{name} in {repository}"


def upstream(campaign_ids: Collection[int]) -> dict[int, set[int]]:
    """For each of these campaigns, the others of its fleet that it may read from, also through further ones."""
    fleets = Campaign.objects.filter(pk__in=campaign_ids, fleet__isnull=False).values("fleet")
    members = Campaign.objects.filter(fleet__in=fleets)
    by_fleet: dict[int, dict[int, int]] = defaultdict(dict)
    for fleet, repository, campaign in members.values_list("fleet", "repository", "pk"):
        by_fleet[fleet][repository] = campaign
    found = {}
    for campaigns in by_fleet.values():
        asked = {repository for repository, campaign in campaigns.items() if campaign in campaign_ids}
        graph: dict[int, set[int]] = {}
        # One gate reads only the repositories that it leads to, however large the fleet is.
        while pending := reached(graph, *asked) - graph.keys():
            graph |= _repositories_read(pending, set(campaigns))
        for repository in asked:
            if others := reached(graph, repository) - {repository}:
                found[campaigns[repository]] = {campaigns[each] for each in others}
    return found


def _repositories_read(readers: set[int], among: set[int]) -> dict[int, set[int]]:
    reads = Read.objects.filter(environment__repository__in=readers)
    pairs = list(reads.values_list("environment__repository", f"{WRITER}__repository").distinct())
    found: dict[int, set[int]] = {reader: set() for reader in readers}
    for reader, writer in pairs:
        if writer in among:
            found[reader].add(writer)
    in_doubt = reads.filter(environment__repository__in={reader for reader, writer in pairs if writer is None})
    if doubts := set(unmatched(in_doubt).values_list("environment__repository", "problem").distinct()):
        unknown = unplaced(Environment.objects.in_use().filter(repository__in=among))
        with_unknown = set(unknown.order_by().values_list("repository", flat=True).distinct())
        for reader, problem in doubts:
            found[reader] |= among if problem else with_unknown
    return found


def reached(graph: Mapping[T, Iterable[T]], *starts: T) -> set[T]:
    """The starts, and all that their edges lead to."""
    found, pending = set(starts), list(starts)
    for node in pending:
        fresh = set(graph.get(node, ())) - found
        found |= fresh
        pending += fresh
    return found
