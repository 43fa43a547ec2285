"""Adding and changing repositories."""

from collections.abc import Mapping

from django.utils import timezone

from campaigns import jobs
from campaigns.access import Action
from campaigns.audit import chain
from campaigns.encryption import encrypt
from campaigns.errors import Refused
from campaigns.models import Campaign, Job, Repository, User
from campaigns.workflow.steps import addresses, watches
from campaigns.workflow.steps import revisions as revision_steps
from campaigns.workflow.transaction import attempt
from runners.words import listed

SETTINGS = (
    *("name", "url", "base_branch", "delivery_mode", "username", "known_hosts"),
    *("forge", "api_url", "api_project", "app_id", "branch_prefix", "commit_prefix", "commit_email"),
)


def save(repository: Repository, secrets: Mapping[str, str], *, by: User) -> Repository:
    """Stores a new or edited repository. Of its secrets, only those named change; an empty one is removed."""
    with attempt("save a repository", repository, by, Action.ADMINISTER):
        stored = Repository.objects.filter(pk=repository.pk).first() or Repository()
        is_new = stored.pk is None
        if not is_new:
            addresses.leave_project(stored, repository)
        moved = (stored.url, stored.base_branch) != (repository.url, repository.base_branch)
        for name in SETTINGS:
            setattr(stored, name, getattr(repository, name))
        for name in secrets.keys() & Repository.SECRETS:
            setattr(stored, f"encrypted_{name}", encrypt(secrets[name]))
        stored.connection_tested_at, stored.rights = None, []
        stored.save()
        stored.jobs.filter(kind=Job.Kind.TRY_RIGHTS).delete()  # its answer would be about the old settings
        settings = {name: getattr(stored, name) for name in SETTINGS}
        kind = "repository.added" if is_new else "repository.changed"
        chain.record(kind, stored, by=by, settings=settings, secrets_changed=sorted(secrets))
        if moved:
            revision_steps.settings_changed(
                stored.environments.listed(), "The repository's address or base branch changed."
            )
        jobs.enqueue(Job.Kind.SCAN, [stored.pk])
        watches.start_afresh(stored)
    return stored


def rescan(repository: Repository, *, by: User) -> None:
    with attempt("scan", repository, by, Action.ADMINISTER):
        require_unarchived(repository)
        chain.record("repository.scan_requested", repository, by=by)
        jobs.enqueue(Job.Kind.SCAN, [repository.pk])


def require_unarchived(repository: Repository) -> None:
    repository.refresh_from_db()
    if repository.archived_at:
        raise Refused(f"{repository} is archived. Restore it first.")


def remove(repository: Repository, *, by: User) -> None:
    with attempt("remove a repository", repository, by, Action.ADMINISTER):
        if repository.campaigns.exists():
            raise Refused(f"{repository} has campaigns, whose evidence is kept, so it cannot be removed. Archive it.")
        watches.require_none(repository)
        chain.record("repository.removed", repository, by=by)
        repository.delete()


def archive(repository: Repository, *, by: User) -> None:
    """Lockstep stops reading the repository, and keeps its campaigns and their evidence."""
    with attempt("archive a repository", repository, by, Action.ADMINISTER):
        if still_open := list(repository.campaigns.filter(status=Campaign.Status.OPEN)):
            raise Refused(f"{repository} has open campaigns. Finish or abandon {listed(map(str, still_open))} first.")
        watches.require_none(repository)
        if Repository.objects.filter(pk=repository.pk, archived_at=None).update(archived_at=timezone.now()):
            repository.jobs.filter(kind__in=Job.READ_A_REPOSITORY).delete()
            chain.record("repository.archived", repository, by=by)
    repository.refresh_from_db()


def restore(repository: Repository, *, by: User) -> None:
    with attempt("restore a repository", repository, by, Action.ADMINISTER):
        if Repository.objects.filter(pk=repository.pk).exclude(archived_at=None).update(archived_at=None):
            chain.record("repository.restored", repository, by=by)
            jobs.enqueue(Job.Kind.SCAN, [repository.pk])
    repository.refresh_from_db()
