"""Testing a repository's connection."""

from functools import partial

from campaigns.delivery import connection
from campaigns.models import Repository
from campaigns.worker import Store, nothing
from campaigns.workflow import connections
from runners.host import Host


def perform(repository_id: int, host: Host) -> Store:
    repository = Repository.objects.filter(pk=repository_id).first()
    if repository is None:
        return nothing
    rights = [
        connections.Tried(name=right, state=answer.grant, detail=answer.detail)
        for right, answer in connection.try_rights(repository, host).items()
    ]
    return partial(connections.store, repository_id, rights)
