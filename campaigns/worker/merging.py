"""Merging Lockstep's own pull request, for a stage that merges itself."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from campaigns.delivery.forges import Behind, Forge, NotReady, Request, State
from campaigns.gate import delivered
from campaigns.gate.checks import names
from campaigns.gate.delivered import Delivered, Move
from campaigns.models import Delivery
from campaigns.models.pull_request import STATUS_CONTEXT
from campaigns.worker.gate_status import alteration
from campaigns.workflow import merges
from runners import git
from runners.errors import RunnerError, TransientError
from runners.host import Host

_LONGEST_START = 60  # seconds in which a pipeline is expected to announce its checks
_PATIENCE = timedelta(hours=1)  # with a forge that gives no answer either way, before people are told


def merge_if_ready(forge: Forge, delivery_id: int, request: Request, host: Host) -> Request:
    """Returns the pull request as it is afterwards."""
    known = delivered.load(delivery_id)
    delivery = known.delivery
    if request.state != State.OPEN or not delivered.is_to_merge_itself(delivery):
        return request
    if not request.head_commit:
        merges.wait(delivery_id, "The forge does not name its commit yet.")
        return request
    # Someone is at work on it, so it is not withdrawn either.
    if why := "It is marked as a draft." if request.is_draft else alteration(delivery, request):
        merges.block(delivery_id, why)
        return request
    step = delivered.next_step(known)
    if step.move is Move.WAIT:
        merges.wait(delivery_id, step.reason)
        return request
    passed = () if step.move is Move.WITHDRAW else _passed_checks(forge, known)
    if passed is None:
        return request
    remote = known.outline.campaign.repository.remote()
    base_head = git.require_branch(remote, delivery.patch.branch, host) if step.move is Move.MERGE else ""
    if not merges.begin(delivery_id, base_head, passed):
        return request
    return _merge(forge, delivery, request, base_head)


def _merge(forge: Forge, delivery: Delivery, request: Request, base_head: str) -> Request:
    try:
        return forge.merge(request.number, delivery.attempted_commit)
    except NotReady as error:
        is_lasting = delivery.merge_obstacle == str(error) and _age(delivery) >= _PATIENCE
        record = merges.block if is_lasting else merges.wait
        record(delivery.pk, str(error))
    except TransientError as error:
        merges.lose_the_answer(delivery.pk, f"{error} Lockstep asks again at its next look.")
    except RunnerError as error:
        if isinstance(error, Behind) and base_head != delivery.patch.base_commit:
            merges.deliver_again(delivery.pk)
        else:
            merges.block(delivery.pk, str(error))
    return request


def _age(delivery: Delivery) -> timedelta:
    now = timezone.now()
    return now - (delivery.delivered_at or now)


def _passed_checks(forge: Forge, known: Delivered) -> tuple[str, ...] | None:
    """The names of the forge's checks if they pass. If not, it records why and returns None."""
    delivery = known.delivery
    age = _age(delivery)
    checks = forge.checks(delivery.attempted_commit, without=[STATUS_CONTEXT])
    if checks.failed:
        merges.block(delivery.pk, f"A check failed on the forge: {names(checks.failed)}.")
    elif checks.pending:
        merges.wait(delivery.pk, f"It waits for the forge's checks: {names(checks.pending)}.")
    # One quick check must not stand for those that have not begun.
    elif age < timedelta(seconds=min(settings.FOLLOW_SECONDS, _LONGEST_START)):
        merges.wait(delivery.pk, "It gives the forge's checks time to begin.")
    elif checks.passed:
        return checks.passed
    elif age < _PATIENCE:
        merges.wait(delivery.pk, "No check has passed on it yet.")
    else:
        merges.block(delivery.pk, "No check has passed on it. Start your pipeline, or merge it yourself.")
    return None
