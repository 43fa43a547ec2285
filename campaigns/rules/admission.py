"""Holding a rule to its minimum age and its releases to skip, after it has opened a campaign.

A plan runs a release's code with the environment's credentials, so these terms guard plans as well as merges.
"""

from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from campaigns.models import Campaign, Release, Rule
from campaigns.models.release import release_source
from campaigns.rules import patterns
from runners.errors import RunnerError
from runners.source.addresses import short_name
from runners.spec import Resolution, Upgrade
from runners.words import counted


def admitted(rule: Rule, repository_id: int, upgrade: Upgrade) -> Callable[[str], bool]:
    """Tells whether the rule may have another release of the upgrade's source planned."""
    skips = [each for each in map(patterns.skip, rule.skip) if each.is_for(upgrade.kind, upgrade.source)]
    aged = _aged(rule, repository_id, upgrade)
    return lambda name: (not rule.min_age_hours or name in aged) and not any(each.matches(name) for each in skips)


def require_aged_commits(campaign: Campaign, frozen: Resolution) -> None:
    """Raises if a rule's campaign would first freeze a tag at another commit than the one that it waited for.

    The rule chose from a list that may be hours old. A later revision is held to the commit of the first.
    """
    rule = campaign.rule
    if rule is None or not rule.min_age_hours or campaign.revision_id or campaign.shapers.exists():
        return
    commits = {(each.package, each.version): each.commit for each in frozen.modules}
    for upgrade in campaign.targets():
        commit = commits.get((upgrade.source, upgrade.target))
        if commit and commit != _aged(rule, campaign.repository_id, upgrade).get(upgrade.target):
            raise RunnerError(
                f"The tag {upgrade.target} of {short_name(upgrade.source)} is now at {commit[:10]}, which Lockstep has "
                f"not seen there for the {counted(rule.min_age_hours, 'hour')} that {rule} asks for. "
                "The campaign goes on once it has. Abandon it if the tag should not have moved."
            )


def _aged(rule: Rule, repository_id: int, upgrade: Upgrade) -> dict[str, str]:
    """The source's releases that are old enough, each with its commit."""
    releases = Release.objects.filter(kind=upgrade.kind, source=release_source(repository_id, upgrade.source))
    old_enough = releases.filter(seen_at__lte=timezone.now() - timedelta(hours=rule.min_age_hours))
    return dict(old_enough.values_list("version", "commit"))
