"""A campaign's latest events, in words."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice

from campaigns.models import Campaign, Event

_LINES, _EVENTS_READ = 15, 2000

_SENTENCES = {
    "campaign.created": "{actor} started the campaign",
    "rule.opened": "The terms of {subject} were recorded",
    "campaign.retargeted": "{actor} changed the targets",
    "campaign.abandoned": "{actor} abandoned the campaign",
    "campaign.reversed": "{actor} started the reverse campaign",
    "campaign.completed": "The campaign became complete",
    "revision.requested": "{actor} asked for a new revision",
    "revision.stored": "Lockstep built {subject}",
    "revision.failed": "A revision could not be built",
    "runs.requested": "{actor} asked for plans",
    "run.ended": "A plan ended in {subject}",
    "run.cancelled": "{actor} cancelled {subject}",
    "run.diagnosed": "Lockstep diagnosed a red plan",
    "search.requested": "{actor} began a search of the {subject}",
    "search.ended": "The search of the {subject} ended",
    "stage.opened": "Lockstep opened {subject}",
    "stage.skipped": "Lockstep skipped {subject}, where nothing takes part",
    "stage.promotion_requested": "{actor} asked to promote {subject} on fresh plans",
    "stage.promoted": "{actor} promoted {stage}",
    "review.approval": "{actor} approved {stage}",
    "review.rejection": "{actor} rejected {stage}",
    "review.waiver": "{actor} waived findings in {stage}",
    "review.exclusion": "{actor} excluded an environment from {stage}",
    "fix.used": "{actor} used a suggested fix",
    "fix.accepted": "{actor} accepted a fix from {branch}",
    "fix.dropped": "{actor} dropped a fix",
    "fix_branch.named": "{actor} had Lockstep watch the branch {subject}",
    "fix_branch.read": "Lockstep read the branch {subject}",
    "fix_branch.removed": "{actor} stopped watching the branch {branch}",
    "delivery.sent": "Lockstep delivered to {subject}",
    "delivery.failed": "The delivery to {subject} failed",
    "delivery.retried": "{actor} retried the delivery to {subject}",
    "delivery.withdrawn": "{actor} withdrew the delivery to {subject}",
    "pull_request.open": "The pull request from {subject} was opened",
    "pull_request.merged": "The pull request from {subject} was merged",
    "pull_request.not_merged": "Lockstep could not merge the pull request from {subject}",
    "pull_request.turned_red": "The status of the pull request from {subject} turned red",
    "pull_request.closed": "The pull request from {subject} was closed",
    "rollout.merged": "The change to {subject} was merged",
    "outputs.settled": "A plan of {subject} no longer changes its outputs",
    "rollout.confirmed": "A clean plan confirmed {subject}",
    "rollout.reverted": "The change to {subject} was reverted",
    "rollout.overtaken": "The branch of {subject} moved past the target",
    "rollout.nothing_to_merge": "Nothing had to be merged for {subject}",
    "rollout.left_behind": "The campaign left {subject} behind",
    "rollout.joined": "{actor} included {subject} in {stage}",
    "rollout.restaged": "{subject} changed stage, so it passes {stage} under the policy of {also_bound_by} too",
    "stage.joined": "The stage {subject} joined the campaign",
    "stage.policy_changed": "The policy of {subject} changed",
    "review.dropped": "The {subject} in {stage} was dropped",
    "review.dismissal": "{actor} dismissed a rejection of {stage}",
    "review.withdrawal": "{actor} withdrew a waiver or an exclusion in {stage}",
    "campaign.overtaken": "The campaign was overtaken",
    "export.evidence": "{actor} downloaded the evidence",
    "refused": "Lockstep did not let {actor} {attempt}",
}
# These come once for each environment, so a series of them is one line.
_SERIES = {
    "run.ended": "{count} plans ended",
    "rollout.merged": "The change to {count} environments was merged",
    "rollout.overtaken": "The branch moved past the target in {count} environments",
    "rollout.nothing_to_merge": "Nothing had to be merged for {count} environments",
    "rollout.confirmed": "Clean plans confirmed {count} environments",
}
_NOTES = ("comment", "reason", "error", "summary")


@dataclass(frozen=True)
class Line:
    at: datetime
    sentence: str
    note: str = ""


def latest(campaign: Campaign) -> list[Line]:
    newest = list(
        Event.objects.filter(campaign_id=campaign.pk).order_by("-pk").values_list("pk", "kind")[:_EVENTS_READ]
    )
    grouped = groupby(newest, _series_of)
    series = [[pk for pk, _ in rows] for _, rows in islice(grouped, _LINES)]
    events = Event.objects.in_bulk([ids[0] for ids in series])
    cut_at = newest[-1][0] if len(newest) == _EVENTS_READ else None
    return [_line(events[ids[0]], len(ids), is_cut=ids[-1] == cut_at) for ids in series]


def _series_of(row: tuple[int, str]) -> int | str:
    """Neighbours with the same value are one line."""
    pk, kind = row
    return kind if kind in _SERIES else pk


def _line(event: Event, count: int, *, is_cut: bool) -> Line:
    if count > 1:
        how_many = f"{count:,} or more" if is_cut else f"{count:,}"
        return Line(event.at, _SERIES[event.kind].format(count=how_many))
    words = defaultdict(str, event.data, actor=event.actor or "Lockstep", subject=event.subject)
    plain = "{subject}: " + event.kind.replace(".", " ").replace("_", " ")
    note = next((event.data[name] for name in _NOTES if event.data.get(name)), "")
    if event.data.get("asked_by_policy_at"):
        note = "Lockstep asked for that by the stage's policy."
    return Line(event.at, _SENTENCES.get(event.kind, plain).format_map(words), str(note))
