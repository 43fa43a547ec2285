"""Storing a preview: first what git alone can tell, then the same with registry modules read too."""

from collections.abc import Mapping

import msgspec

from campaigns import jobs
from campaigns.models import Job, Preview
from runners.spec import Patch


def store(preview: Preview, patches: Mapping[str, Patch]) -> None:
    goes_on = not preview.reading_registries and any(patch.unread for patch in patches.values())
    content = msgspec.json.encode(patches).decode()
    Preview.objects.filter(pk=preview.pk).update(content=content, reading_registries=goes_on)
    if goes_on:
        jobs.enqueue(Job.Kind.PREVIEW, [preview.pk])


def give_up_registries(preview: Preview, reason: str) -> None:
    Preview.objects.filter(pk=preview.pk).update(reading_registries=False, registry_error=reason)
