"""The audit trail: each event's hash covers the one before it."""

import msgspec
from django.db import connection, models, transaction
from django.utils import timezone

from campaigns.models import Campaign, Environment, Event, User

FIRST_HASH = "0" * 64
_LOCK = 0x4C4F434B


def lock() -> None:
    """Waits to be the only writer until the transaction ends. On SQLite, every transaction already is."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])


def record(
    kind: str,
    subject: models.Model | str,
    *,
    by: User | None = None,
    campaign: Campaign | None = None,
    environment: Environment | None = None,
    **data: object,
) -> Event:
    campaign = subject if isinstance(subject, Campaign) else campaign
    environment = subject if isinstance(subject, Environment) else environment
    with transaction.atomic():
        lock()
        event = Event(
            at=timezone.now(),
            actor=by.username if by else "",
            kind=kind,
            subject_type="" if isinstance(subject, str) else type(subject).__name__.lower(),
            subject_id=None if isinstance(subject, str) else subject.pk,
            subject=str(subject),
            campaign_id=campaign.pk if campaign else None,
            environment_id=environment.pk if environment else None,
            data=msgspec.to_builtins(data, str_keys=True),
            previous_hash=Event.objects.order_by("pk").values_list("hash", flat=True).last() or FIRST_HASH,
        )
        event.hash = event.content_hash()
        event.save()
    return event


def first_break() -> Event | None:
    """The first event that was edited, or that follows one which was removed."""
    expected = FIRST_HASH
    for event in Event.objects.order_by("pk").iterator():
        if event.previous_hash != expected or event.hash != event.content_hash():
            return event
        expected = event.hash
    return None
