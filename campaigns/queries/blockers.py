"""What holds a stage up, with the same blocker or error in many environments as one line."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from campaigns.digests import digest
from campaigns.gate import checks
from campaigns.gate.checks import Gate
from campaigns.gate.facts import Facts
from campaigns.gate.rows import RolloutRow
from campaigns.models import CampaignStage, Review, Run
from campaigns.models.run import Blocker

_MOST_POSTED = 5
_LINE = "line:"


@dataclass(slots=True)
class SharedBlocker:
    """A finding or hazard, and every environment of the stage that has it."""

    blocker: Blocker
    waiver: Review | None
    rollouts: list[RolloutRow]
    variants: set[str]  # its fingerprints, which may differ between the environments
    read_by: list[str] = field(default_factory=list)  # for a changed output, each environment's readers in words

    @property
    def tick(self) -> str:
        """What its box posts: its fingerprints, joined by spaces, or its digest where they would swell the page."""
        return " ".join(sorted(self.variants)) if len(self.variants) <= _MOST_POSTED else _LINE + self.digest

    @property
    def digest(self) -> str:
        """Names its line on the page, so that a tick outlives a live update only if it means the same changes."""
        waiver_id = self.waiver.pk if self.waiver else None
        return digest(self.blocker.subject, sorted(self.variants), waiver_id)[:32]


@dataclass(frozen=True)
class SharedError:
    message: str  # as the first of them has it
    rollouts: list[RolloutRow]


def shared_blockers(gate: Gate) -> list[SharedBlocker]:
    """Those still to be waived come first, and then the most widespread."""
    found: dict[tuple[str, str, int | None], SharedBlocker] = {}
    waived = {review.pk: set(review.fingerprints) for review in gate.reviews}
    for rollout in gate.tested:
        if not (rollout.run and rollout.run.blocking and rollout.run_stands):
            continue
        for blocker in rollout.run.blocking:
            fingerprint, waiver = blocker["fingerprint"], None
            for review in gate.waivers.get(rollout.id, ()):
                if fingerprint in waived[review.id]:
                    waiver = review
            key = blocker["subject"], blocker["action"], waiver.id if waiver else None
            shared = found.get(key)
            if shared is None:
                shared = found[key] = SharedBlocker(Blocker(**blocker), waiver, [rollout], set())
            elif shared.rollouts[-1] is not rollout:
                shared.rollouts.append(rollout)
            shared.variants.add(fingerprint)
            if "read_by" in blocker:
                shared.read_by.append(f"{rollout} is read by {blocker['read_by']}.")
            if "may_be_read_by" in blocker:
                shared.read_by.append(f"{rollout} may be read by {blocker['may_be_read_by']}, by an unmatched read.")
    return sorted(found.values(), key=lambda shared: (shared.waiver is not None, -len(shared.rollouts)))


def unwaived(gate: Gate) -> Iterator[tuple[RolloutRow, Blocker]]:
    waived = {review.pk: set(review.fingerprints) for review in gate.reviews}
    for rollout in gate.tested:
        if rollout.run and rollout.run_stands and rollout.id not in gate.waived:
            for blocker in rollout.run.blockers():
                if not any(blocker.fingerprint in waived[review.pk] for review in gate.waivers.get(rollout.id, ())):
                    yield rollout, blocker


def ticked_fingerprints(stage: CampaignStage, ticks: list[str]) -> list[str]:
    """A digest that no line has any more is passed on as it is, for the workflow to refuse."""
    lines = {}
    if any(tick.startswith(_LINE) for tick in ticks):
        facts = Facts.load(stage.campaign_id)
        for shared in shared_blockers(checks.evaluate(facts, facts.stage(stage.pk))):
            lines[_LINE + shared.digest] = shared.variants
    return [fingerprint for tick in ticks for fingerprint in lines.get(tick) or tick.split()]


def shared_errors(gate: Gate) -> list[SharedError]:
    """The most widespread come first. Errors that differ only in the environment's name or folder are the same."""
    found: dict[str, SharedError] = {}
    errored = Run.Status.ERRORED
    for rollout in gate.tested:
        run, environment = rollout.run, rollout.environment
        if run is None or run.status != errored or not rollout.run_stands:
            continue
        key = run.summary.replace(environment.settings.path, "").replace(environment.name, "")
        found.setdefault(key, SharedError(run.summary, [])).rollouts.append(rollout)
    return sorted(found.values(), key=lambda error: -len(error.rollouts))
