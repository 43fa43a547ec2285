"""What a preview's patches mean for the environments."""

from dataclasses import dataclass

from campaigns import coupling
from campaigns.models import Preview
from runners.spec import Footprint, Patch


@dataclass(frozen=True)
class Summary:
    patches: dict[str, Patch]
    planned: list[str]
    left_out: list[str]  # affected, and not chosen
    coupled: list[list[str]]
    unreadable: list[Footprint]


def summary(preview: Preview) -> Summary:
    patches = preview.patches()
    chosen = set(preview.repository.environments.filter(pk__in=preview.environments).values_list("name", flat=True))
    footprints = [footprint for patch in patches.values() for footprint in patch.footprints]
    affected = [footprint.name for footprint in footprints if footprint.affected or footprint.files]
    groups = [group for patch in patches.values() for group in coupling.groups(patch.footprints, lambda it: it.files)]
    return Summary(
        patches=patches,
        planned=[name for name in affected if name in chosen],
        left_out=[name for name in affected if name not in chosen],
        coupled=[[footprint.name for footprint in group] for group in groups if len(group) > 1],
        unreadable=[footprint for footprint in footprints if footprint.error],
    )
