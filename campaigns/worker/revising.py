"""Building a campaign's revision, or the preview of one, on each branch that it reaches."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import msgspec

from campaigns.models import Environment, Preview, Repository
from campaigns.models.revision import Intent
from campaigns.worker import Store, nothing
from campaigns.workflow import revisions
from runners import git, revision
from runners.errors import RunnerError
from runners.host import Host
from runners.spec import Footprint, Patch, Resolution, RevisionSpec

NOTHING_AFFECTED = "None of the chosen environments uses what this campaign upgrades. Change its targets."


def revise(campaign_id: int, host: Host) -> Store:
    order = revisions.begin(campaign_id)
    if order is None:
        return nothing
    campaign = order.campaign
    patches, resolution = _on_each_branch(
        revision.build,
        campaign.repository,
        campaign,
        [rollout.environment for rollout in order.rollouts],
        {rollout.environment_id for rollout in order.rollouts if not rollout.exclusion},
        campaign.revision.releases() if campaign.revision else Resolution(),
        host,
    )
    if not any(footprint.affected or footprint.error for patch in patches.values() for footprint in patch.footprints):
        raise RunnerError(NOTHING_AFFECTED)
    return partial(revisions.store, order, patches, resolution)


def preview(preview_id: int, host: Host) -> Store:
    asked = Preview.objects.select_related("repository").filter(pk=preview_id).first()
    if asked is None:
        return nothing
    environments = list(asked.repository.environments.in_use())
    chosen = set(asked.environments)
    patches, _ = _on_each_branch(revision.preview, asked.repository, asked, environments, chosen, Resolution(), host)
    asked.content = msgspec.json.encode(patches).decode()
    return asked.save


def fail_preview(preview_id: int, message: str) -> None:
    Preview.objects.filter(pk=preview_id).update(error=message)


def _on_each_branch(
    build: Callable[[RevisionSpec, Host], Patch],
    repository: Repository,
    intent: Intent,
    environments: Sequence[Environment],
    chosen: Collection[int],
    resolution: Resolution,
    host: Host,
) -> tuple[dict[str, Patch], Resolution]:
    """Each branch gets the releases that the branches before it resolved."""
    remote, patches = repository.remote(), {}
    for branch in sorted({environment.branch or repository.base_branch for environment in environments}):
        here = [found for found in environments if (found.branch or repository.base_branch) == branch]
        if branch != repository.base_branch and git.branch_head(remote, branch, host) is None:
            patches[branch] = _branch_is_gone(branch, here)
            continue
        spec = RevisionSpec(
            remote=remote,
            branch=branch,
            upgrades=intent.targets(),
            fixes=tuple(intent.fixes),
            environments=tuple(found.spec() for found in here if found.pk in chosen),
            bystanders=tuple(found.spec() for found in here if found.pk not in chosen),
            resolution=resolution,
        )
        patch = patches[branch] = build(spec, host)
        resolution = Resolution(
            tuple(dict.fromkeys((*resolution.providers, *patch.resolution.providers))),
            tuple(dict.fromkeys((*resolution.modules, *patch.resolution.modules))),
        )
    return patches, resolution


def _branch_is_gone(branch: str, environments: Sequence[Environment]) -> Patch:
    error = f"The repository has no branch {branch!r}. Push it, or correct the environment's branch."
    footprints = tuple(Footprint(name=environment.name, affected=True, error=error) for environment in environments)
    return Patch(base_commit="", changes=(), footprints=footprints)
