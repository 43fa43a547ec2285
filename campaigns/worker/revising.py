"""Building a campaign's revision, or the preview of one, on each branch that it reaches."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from campaigns.models import Environment, Preview, Repository
from campaigns.models.revision import Intent
from campaigns.models.variable import registry_tokens
from campaigns.worker import Store, fixing, nothing
from campaigns.workflow import previews, revisions
from runners import git, revision
from runners.errors import RunnerError, TransientError
from runners.host import Host
from runners.spec import Footprint, Patch, Resolution, RevisionSpec, Upgrade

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
    # A source that was in use at the last revision is no typing mistake, even if its last user has gone since.
    earlier = {(upgrade.kind, upgrade.source) for upgrade in campaign.revision.targets()} if campaign.revision else ()
    new = [upgrade for upgrade in campaign.targets() if (upgrade.kind, upgrade.source) not in earlier]
    _require_users(new, patches)
    footprints = (footprint for patch in patches.values() for footprint in patch.footprints)
    if new and not any(footprint.affected or footprint.error for footprint in footprints):
        raise RunnerError(NOTHING_AFFECTED)
    return partial(revisions.store, order, patches, resolution)


def preview(preview_id: int, host: Host) -> Store:
    asked = Preview.objects.select_related("repository").filter(pk=preview_id).first()
    if asked is None:
        return nothing
    # Typing makes a preview at every pause, and only the last is worth the downloads.
    if asked.reading_registries and Preview.objects.filter(repository=asked.repository, pk__gt=asked.pk).exists():
        return partial(previews.give_up_registries, asked, "A later preview took its turn. Press Preview again.")
    build = partial(revision.preview, read_registries=asked.reading_registries)
    environments, chosen = list(asked.repository.environments.in_use()), set(asked.environments)
    try:
        patches, _ = _on_each_branch(build, asked.repository, asked, environments, chosen, Resolution(), host)
    except TransientError as error:
        if not asked.reading_registries:
            raise
        return partial(previews.give_up_registries, asked, str(error))
    _require_users(asked.targets(), patches)
    return partial(previews.store, asked, patches)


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
    remote, variables, patches = repository.remote(), list(repository.variables.all()), {}
    for branch in sorted({environment.branch or repository.base_branch for environment in environments}):
        here = [found for found in environments if (found.branch or repository.base_branch) == branch]
        if branch != repository.base_branch and git.branch_head(remote, branch, host) is None:
            patches[branch] = _branch_is_gone(branch, here)
            continue
        head = git.require_branch(remote, branch, host)
        spec = RevisionSpec(
            remote=remote,
            branch=head,
            upgrades=intent.targets(),
            fixes=fixing.commits(repository, intent, head, [found for found in here if found.pk in chosen], host),
            environments=tuple(found.spec(registry_tokens(found, variables)) for found in here if found.pk in chosen),
            bystanders=tuple(found.spec() for found in here if found.pk not in chosen),
            resolution=resolution,
            allow_unused=True,
        )
        patch = patches[branch] = build(spec, host)
        resolution = Resolution(
            tuple(dict.fromkeys((*resolution.providers, *patch.resolution.providers))),
            tuple(dict.fromkeys((*resolution.modules, *patch.resolution.modules))),
        )
    return patches, resolution


def _require_users(upgrades: Sequence[Upgrade], patches: dict[str, Patch]) -> None:
    """One branch that uses an upgrade is enough."""
    existing = [patch for patch in patches.values() if patch.base_commit]
    for upgrade in upgrades:
        if existing and all(upgrade in patch.unused for patch in existing):
            raise revision.nothing_uses(upgrade)


def _branch_is_gone(branch: str, environments: Sequence[Environment]) -> Patch:
    error = f"The repository has no branch {branch!r}. Push it, or correct the environment's branch."
    footprints = tuple(Footprint(name=environment.name, affected=True, error=error) for environment in environments)
    return Patch(base_commit="", changes=(), footprints=footprints)
