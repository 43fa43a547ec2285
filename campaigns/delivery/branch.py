"""The tested bytes as one commit on a branch of their own."""

from campaigns.models import Delivery
from runners import git
from runners.host import Host


def push(delivery: Delivery, host: Host) -> str:
    """Safe to repeat: the commit depends only on stored facts, so a second try pushes the same one."""
    promotion = delivery.promotion
    campaign = promotion.stage.campaign
    remote, patch, paths = campaign.repository.remote(), delivery.patch.patch(), set(delivery.paths)
    upgrades = ", ".join(map(str, promotion.revision.targets()))
    message = (
        f"Upgrade {promotion.stage}: {upgrades}\n\n"
        f"Lockstep-Campaign: {campaign.pk}\n"
        f"Lockstep-Revision: {promotion.revision.number}\n"
        f"Lockstep-Evidence: {promotion.digest}\n"
    )
    changes = [change for change in patch.changes if change.path in paths]
    commit = git.commit_changes(
        remote, patch.base_commit, changes, message=message, when=promotion.created_at, host=host
    )
    git.push(remote, commit, delivery.ref, host)
    return commit
