"""What still stands of a rollout under the current revision, and why the rest does not. A pure function."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from campaigns.gate.rows import PassageRow, RolloutRow
from campaigns.models import ExclusionKind
from campaigns.models import RolloutState as State
from campaigns.models.rollout import BY_CIRCUMSTANCE

_WHICH_STATE = ("path", "workspace", "var_files", "backend_files", "backend_values")


@dataclass(frozen=True, kw_only=True)
class Circumstances:
    """What a rollout's own row does not say."""

    was_sent: bool  # a delivery that carries it has been pushed
    is_reshaped: bool = False  # a new target or fix changed its footprint
    has_stricter_stage: bool = False  # it moved to a stage that needs more approvals than its promotion had
    has_same_state: bool = False  # its files name the state that they named at its promotion
    planned_with: Mapping[str, Any] | None = None  # the settings of the run that was promoted


@dataclass(frozen=True)
class Standing:
    state: State
    lost_because: str = ""  # why its promotion no longer stands; empty if it does, or if it had none
    is_reverted: bool = False


def standing(rollout: RolloutRow, circumstances: Circumstances) -> Standing:
    passage = rollout.passage
    if passage is None:
        return Standing(unpromoted_state(rollout))
    if why := _loss(rollout, passage, circumstances):
        return Standing(unpromoted_state(rollout), why)
    if rollout.files and not rollout.awaits_merge:
        if passage.merged_at:
            return Standing(State.WAITING, f"The change to {rollout} was reverted.", is_reverted=True)
        return Standing(State.WAITING, f"{rollout} needs an edit that its gate did not see.")
    return Standing(_promoted_state(rollout, passage, circumstances))


def unpromoted_state(rollout: RolloutRow) -> State:
    if rollout.files:
        return State.WAITING
    if rollout.exclusion_kind in BY_CIRCUMSTANCE:
        return State.LEFT_BEHIND
    is_ahead = (rollout.is_ahead and not rollout.error) or rollout.exclusion_kind == ExclusionKind.OVERTAKEN
    return State.OVERTAKEN if is_ahead else State.WAITING


def _loss(rollout: RolloutRow, passage: PassageRow, circumstances: Circumstances) -> str:
    if circumstances.is_reshaped:
        return "The targets or fixes changed."
    if not rollout.exclusion and passage.run_id is None:
        return f"{rollout} takes part again."
    is_out = rollout.exclusion_kind in (ExclusionKind.IGNORED, ExclusionKind.OVERTAKEN)
    if rollout.awaits_merge and is_out and passage.run_id:
        return f"{rollout} is {rollout.exclusion_kind}."
    if rollout.awaits_merge and circumstances.has_stricter_stage:
        return f"{rollout} moved to a stage that needs more approvals."
    # A promotion says nothing about another state, and a plan of another state must not confirm it.
    then, now = circumstances.planned_with, structs.asdict(rollout.environment.settings) | {"branch": rollout.branch}
    is_followed = not (rollout.is_done or rollout.exclusion)
    # Once it is merged its files may move. Until then its delivery is for the files as they were.
    may_move = circumstances.has_same_state and not rollout.awaits_merge
    compared = ("branch",) if may_move else ("branch", *_WHICH_STATE)
    if then and is_followed and any(then[name] != now[name] for name in compared):
        return f"{rollout} has another folder, branch or state than the one that was tested."
    return ""


def _promoted_state(rollout: RolloutRow, passage: PassageRow, circumstances: Circumstances) -> State:
    state = State(rollout.state)
    is_unread = rollout.error and (passage.delivery_id or not rollout.exclusion)
    if rollout.files or is_unread or state is State.CONFIRMED:
        return state
    # Needing no more edits is not enough: a newer release needs none either, and nor does a call that was removed.
    has_left = not rollout.exclusion and not set(passage.reached) <= set(rollout.reached)
    if rollout.is_ahead or has_left:
        return State.OVERTAKEN
    if state in (State.MERGED, State.NOTHING_TO_MERGE):
        return state
    is_delivered = circumstances.was_sent
    # An excluded one also needs no edit once its folder is gone, or those that it was coupled to are out.
    if rollout.exclusion:
        has_the_edit = bool(rollout.reached) or rollout.contents_digest == passage.contents_digest
        is_delivered = is_delivered and passage.delivery_id is not None and has_the_edit
    return State.MERGED if is_delivered else State.NOTHING_TO_MERGE
