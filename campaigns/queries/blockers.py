"""What holds a stage up, with the same finding or error in many environments as one line."""

from collections import defaultdict
from dataclasses import dataclass

from campaigns.digests import digest
from campaigns.gate import Gate
from campaigns.models import Review, Rollout
from campaigns.models.run import Blocker


@dataclass(frozen=True)
class SharedFinding:
    blocker: Blocker
    rollouts: list[Rollout]
    fingerprints: str  # joined by spaces, as a ticked box posts them
    waiver: Review | None

    @property
    def key(self) -> str:
        """A tick outlives a live update only while it stands for the same changes."""
        return digest(self.blocker.subject, self.fingerprints, self.waiver and self.waiver.pk)[:12]


@dataclass(frozen=True)
class SharedError:
    message: str  # as the first of them has it
    rollouts: list[Rollout]


def shared_findings(verdict: Gate) -> list[SharedFinding]:
    """Those still to be waived come first, and then the most widespread."""
    found: dict[tuple[str, str, int], list[tuple[Rollout, Blocker]]] = defaultdict(list)
    reviews = {review.pk: review for review in verdict.reviews}
    for rollout in verdict.tested:
        waived = {mark: review.pk for review in verdict.waivers.get(rollout.pk, ()) for mark in review.fingerprints}
        for blocker in rollout.run.blockers() if rollout.run and rollout.run_stands else ():
            found[blocker.subject, blocker.action, waived.get(blocker.fingerprint, 0)].append((rollout, blocker))
    shared = [
        SharedFinding(
            pairs[0][1],
            list(dict.fromkeys(rollout for rollout, _ in pairs)),
            " ".join(sorted({blocker.fingerprint for _, blocker in pairs})),
            reviews.get(waiver),
        )
        for (_, _, waiver), pairs in found.items()
    ]
    return sorted(shared, key=lambda finding: (finding.waiver is not None, -len(finding.rollouts)))


def shared_errors(verdict: Gate) -> list[SharedError]:
    """Errors that differ only in the environment's own name or folder are the same."""
    found: dict[str, SharedError] = {}
    for rollout in verdict.tested:
        if (run := rollout.run) and rollout.run_stands and not (run.is_live or run.is_finished):
            environment = rollout.environment
            key = run.summary.replace(environment.path, "").replace(environment.name, "")
            found.setdefault(key, SharedError(run.summary, [])).rollouts.append(rollout)
    return sorted(found.values(), key=lambda error: -len(error.rollouts))
