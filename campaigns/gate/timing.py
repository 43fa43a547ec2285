"""The checks that the clock decides: a stage's soak time, and its windows. Pure functions of stored facts."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from campaigns.gate import fleet_order
from campaigns.gate.facts import Facts
from campaigns.models import CampaignStage, windows
from runners.words import counted


class Answer(NamedTuple):
    passes: bool
    detail: str
    changes_at: datetime | None = None  # when time alone gives another answer


@dataclass(frozen=True)
class Timing:
    """An answer is None where the policy does not ask for its check."""

    soak: Answer | None
    window: Answer | None
    opens_at: datetime | None  # the first moment from now on at which both pass; None if waiting is not enough

    @property
    def changes(self) -> list[datetime]:
        return [answer.changes_at for answer in (self.soak, self.window) if answer and answer.changes_at]


def of(facts: Facts, stage: CampaignStage) -> Timing:
    soak = _soak(facts, stage) if stage.soak_hours else None
    soaked_at = soak.changes_at if soak and not soak.passes else facts.now
    opens_at = windows.parse(stage.windows).next_open(soaked_at) if soaked_at else None
    return Timing(soak, window(stage.windows, facts.now) if stage.windows else None, opens_at)


def window(text: str, now: datetime) -> Answer:
    times = windows.parse(text)
    change = times.next_change(now)
    if times.is_open(now):
        return Answer(True, f"The window is open until {times.in_words(change)}." if change else f"{text}.", change)
    if change:
        return Answer(False, f"The next window opens on {times.in_words(change)}.", change)
    advice = "An admin can give the stage a window that its earlier windows cover too."
    return Answer(False, f"No time lies in all the windows that apply: {text}. {advice}")


def awaiting_the_fleet(stage: CampaignStage) -> str:
    length = counted(stage.soak_hours, "hour")
    return f"The soak of {length} begins when the earlier stages are confirmed in every repository."


def _soak(facts: Facts, stage: CampaignStage) -> Answer:
    length = counted(stage.soak_hours, "hour")
    # A held rollout is delivered with a later stage, so it cannot soak before this one.
    held = facts.held()
    stages = [each for each in facts.stages if each.position < stage.position]
    members = (rollout for each in stages for rollout in facts.members(each))
    earlier = [rollout for rollout in members if not rollout.exclusion and rollout.pk not in held]
    if not all(rollout.is_done for rollout in earlier):
        return Answer(False, f"The soak of {length} begins when the earlier stages are confirmed.")
    if fleet_order.before(stage, facts.stages, facts.holdups or ()):
        return Answer(False, awaiting_the_fleet(stage))
    confirmed = [at for rollout in earlier if rollout.passage and (at := rollout.passage.confirmed_at)]
    confirmed += [at for each in stages if each.stage_id and (at := facts.fleet_confirmations.get(each.stage_id))]
    if not confirmed:
        return Answer(True, "No earlier environment can be confirmed first, so nothing has soaked.")
    return soak_since(max(confirmed), stage.soak_hours, facts.now)


def soak_since(since: datetime, hours: int, now: datetime) -> Answer:
    length, end = counted(hours, "hour"), since + timedelta(hours=hours)
    if now < end:
        return Answer(False, f"The soak of {length} ends on {end:%Y-%m-%d at %H:%M} UTC.", end)
    return Answer(True, f"At least {length} since the last confirmation, on {since:%Y-%m-%d at %H:%M} UTC.")
