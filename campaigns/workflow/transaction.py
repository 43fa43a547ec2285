"""The transaction that every change runs in."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import models, transaction

from campaigns import access
from campaigns.audit import chain
from campaigns.errors import Refused
from campaigns.models import Campaign, User


@contextmanager
def change() -> Iterator[None]:
    """One change at a time. The audit chain needs that anyway, and it keeps a gate from racing any setting."""
    with transaction.atomic():
        chain.lock()
        yield


@contextmanager
def attempt(
    what: str, subject: models.Model | str, by: User, needs: access.Action, campaign: Campaign | None = None
) -> Iterator[None]:
    """A person's change. A refusal is recorded outside the transaction that it rolls back."""
    try:
        with change():
            access.require(by, needs)
            yield
    except Refused as refusal:
        chain.record("refused", subject, by=by, campaign=campaign, attempt=what, reason=str(refusal))
        raise


@contextmanager
def campaign_attempt(what: str, campaign: Campaign, by: User, needs: access.Action) -> Iterator[None]:
    """An attempt on a campaign that must still be open. The campaign is read again under the lock."""
    with attempt(what, campaign, by, needs):
        campaign.refresh_from_db()
        if not campaign.is_open:
            raise Refused(f"This campaign is {campaign.status}. Start a new one.")
        yield
