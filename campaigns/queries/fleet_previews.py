"""The previews of a fleet's repositories, read as one. Each name and path begins with its repository's name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from uuid import UUID

from msgspec.structs import replace

from campaigns.models import Preview
from campaigns.queries import previews
from campaigns.queries.previews import Summary
from campaigns.queries.sources import Source
from runners.spec import Patch, Upgrade


@dataclass(frozen=True)
class Batch:
    """It answers what a page asks of a single preview."""

    pk: UUID
    previews: list[Preview]
    error = ""  # one repository's error hides no other's edits, so the summary has it

    @property
    def is_ready(self) -> bool:
        return all(each.is_ready for each in self.previews)

    @property
    def progress(self) -> str:
        return min(filter(None, (each.progress for each in self.previews)), default="")

    @property
    def registry_error(self) -> str:
        return " ".join(dict.fromkeys(each.registry_error for each in self.previews))

    def targets(self) -> list[Upgrade]:
        return list(dict.fromkeys(upgrade for each in self.previews for upgrade in each.targets()))


def load(batch: UUID) -> Batch | None:
    found = Preview.objects.filter(batch=batch).select_related("repository").defer("repository__problems")
    rows = list(found.order_by("repository__name"))
    return Batch(batch, rows) if rows else None


def summary(batch: Batch, sources: Sequence[Source]) -> Summary:
    """`sources` are those of all the repositories."""
    by_repository = defaultdict(list)
    for source in sources:
        by_repository[source.repository.pk].append(source)
    whole = Summary({}, [], [], [], [], [], [], [], [])
    errors, patches = defaultdict(list), defaultdict(list)
    for preview in batch.previews if batch.is_ready else ():
        name = preview.repository.name
        if preview.error:
            errors[preview.error].append(name)
            continue
        own = previews.summary(preview, by_repository[preview.repository_id])
        whole.planned.extend(_in(name, own.planned))
        whole.left_out.extend(_in(name, own.left_out))
        whole.coupled.extend(_in(name, group) for group in own.coupled)
        whole.conflicts.extend(replace(each, file=f"{name}: {each.file}") for each in own.conflicts)
        whole.offers.extend(each for each in own.offers if each not in whole.offers)
        whole.unread.extend(each for each in own.unread if each not in whole.unread)
        for error, environments in own.errors:
            errors[error] += _in(name, environments)
        for branch, patch in own.patches.items():
            patches[branch].append((name, patch))
    # One repository's list of releases may be older than another's.
    whole.unlisted.extend(each for each in batch.targets() if previews.is_unlisted(each, sources))
    whole.errors.extend(errors.items())
    whole.patches.update((branch, _joined(found)) for branch, found in patches.items())
    return whole


def _in(repository: str, names: Iterable[str]) -> list[str]:
    return [f"{repository}: {name}" for name in names]


def _joined(patches: Sequence[tuple[str, Patch]]) -> Patch:
    """So that the same edit in many repositories is shown once."""
    return Patch(
        base_commit="",
        footprints=(),
        changes=tuple(replace(each, path=f"{name}: {each.path}") for name, own in patches for each in own.changes),
        notes=tuple(note for name, own in patches for note in _in(name, own.notes)),
        lock_moves=tuple(
            replace(each, path=f"{name}: {each.path}") for name, own in patches for each in own.lock_moves
        ),
    )
