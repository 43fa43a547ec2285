"""Building a campaign's revision."""

import logging
from functools import cache, partial

from django.conf import settings

from campaigns import jobs
from campaigns.models import BranchPatch, Campaign, Delivery, Job
from campaigns.rules import admission
from campaigns.worker import Store, nothing
from campaigns.worker.patches import on_each_branch, require_users
from campaigns.workflow import release_notes, revisions
from campaigns.workflow.steps import fleet_releases
from campaigns.workflow.steps.footprints import Built
from runners import git, revision
from runners.errors import RunnerError
from runners.host import Host
from runners.spec import Patch, Remote, Resolution

logger = logging.getLogger(__name__)
NOTHING_AFFECTED = "None of the chosen environments uses what this campaign upgrades. Change its targets."
ALL_AHEAD = "Every environment is already above the target. Choose a newer one, or ask for a downgrade."


def perform(campaign_id: int, host: Host) -> Store:
    order = revisions.begin(campaign_id)
    if order is None:
        return nothing
    campaign = order.campaign
    if settings.PLATFORMS and not campaign.platforms:
        logger.warning("LOCKSTEP_PLATFORMS is not used: the server did not have it when this campaign was asked for.")
    remote = campaign.repository.remote()
    bases = dict(campaign.revision.patches.values_list("branch", "base_commit")) if campaign.revision else {}

    @cache
    def moved_files(branch: str, head: str) -> dict[str, str]:
        has_moved = head and bases.get(branch) not in (None, "", head)
        return git.moved_files(remote, bases[branch], head, host) if has_moved else {}

    shared = fleet_releases.shared(campaign)
    patches, resolution = on_each_branch(
        revision.build,
        campaign.repository,
        campaign,
        [rollout.environment for rollout in order.rollouts if not rollout.environment.removed_at],
        {rollout.environment_id for rollout in order.rollouts if not rollout.exclusion},
        fleet_releases.to_build_on(campaign, shared),
        host,
        moved_files,
        shared,
    )
    _require_a_use(campaign, patches)
    admission.require_aged_commits(campaign, resolution)
    built = {branch: Built(patch, moved_files(branch, patch.base_commit)) for branch, patch in patches.items()}
    orphaned = [delivery.pk for delivery in order.unmerged if _is_orphaned(delivery, patches, remote, host)]
    offers = {address: offered for patch in patches.values() for address, offered in patch.offers.items()}
    return partial(_store, revisions.draft(order, built, resolution, orphaned), resolution, offers)


def _store(draft: revisions.Draft, resolution: Resolution, offers: dict[str, tuple[str, ...]]) -> None:
    campaign = draft.order.campaign
    if campaign.fleet_id and not fleet_releases.take(campaign, resolution, offers):
        jobs.enqueue(Job.Kind.REVISE, [campaign.pk], campaign=campaign)
        return
    revisions.store(draft)
    release_notes.request(campaign.pk)


def _require_a_use(campaign: Campaign, patches: dict[str, Patch]) -> None:
    # A source that was in use at the last revision is no typing mistake, even if its last user has gone since.
    earlier = {(upgrade.kind, upgrade.source) for upgrade in campaign.revision.targets()} if campaign.revision else ()
    new = [upgrade for upgrade in campaign.targets() if (upgrade.kind, upgrade.source) not in earlier]
    require_users(new, patches)
    affected = [(each, patch) for patch in patches.values() for each in patch.footprints if each.affected or each.error]
    if new and not affected:
        raise RunnerError(NOTHING_AFFECTED)
    is_retargeted = campaign.revision is None or campaign.revision.upgrades != campaign.upgrades
    ahead = [not each.error and patch.sightings[each.name].is_ahead for each, patch in affected]
    if is_retargeted and ahead and all(ahead):
        raise RunnerError(ALL_AHEAD)


def _is_orphaned(delivery: Delivery, patches: dict[str, Patch], remote: Remote, host: Host) -> bool:
    """A direct push moves to the new head by itself. Merging another would bring back what a forced push removed."""
    branch, base = BranchPatch.objects.values_list("branch", "base_commit").get(pk=delivery.patch_id)
    head = patches[branch].base_commit if branch in patches else ""
    return bool(head) and not delivery.is_push and not git.contains(remote, head, base, host)
