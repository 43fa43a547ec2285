"""Asking for a test of a repository's connection, and keeping what it found."""

from typing import TypedDict

from django.utils import timezone

from campaigns import jobs
from campaigns.access import Action
from campaigns.audit import chain
from campaigns.models import Job, Repository, User
from campaigns.workflow import repositories
from campaigns.workflow.transaction import attempt


class Tried(TypedDict):
    name: str
    state: str
    detail: str


def request(repository: Repository, *, by: User) -> None:
    with attempt("test the connection", repository, by, Action.ADMINISTER):
        repositories.require_unarchived(repository)
        chain.record("repository.connection_test_requested", repository, by=by)
        repository.connection_tested_at, repository.rights = None, []
        repository.save(update_fields=["connection_tested_at", "rights"])
        jobs.enqueue(Job.Kind.TRY_RIGHTS, [repository.pk])


def store(repository_id: int, rights: list[Tried]) -> None:
    kept = [right | {"detail": right["detail"].replace("\0", "")} for right in rights]
    Repository.objects.filter(pk=repository_id).update(connection_tested_at=timezone.now(), rights=kept)


def fail(repository_id: int, message: str) -> None:
    store(repository_id, [Tried(name="Every right", state="unknown", detail=message)])
