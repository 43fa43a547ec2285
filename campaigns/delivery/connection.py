"""Trying each right that a delivery or a verdict will need. It changes nothing on the remote or the forge."""

from collections.abc import Callable

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_ssh_private_key
from django.utils import timezone

from campaigns.delivery.forges import forge_for
from campaigns.delivery.forges.rights import GRANTED, Answer, Grant, Rights
from campaigns.models import DeliveryMode, Repository
from campaigns.models.repository import ForgeKind
from campaigns.models.rights import Right
from runners import git, github_app
from runners.errors import RunnerError, TransientError
from runners.git_address import parse_git_address
from runners.host import Host


def try_rights(repository: Repository, host: Host) -> Rights:
    """A right is left out where one that it depends on has failed."""
    github_app.forget_tokens()
    try:
        remote = repository.remote()
        base = repository.base_branch or git.default_branch(remote, host)
        head = git.require_branch(remote, base, host)
    except RunnerError as error:
        return {Right.READ: _failure(error)}
    found = {Right.READ: GRANTED, Right.PUSH: _tried(lambda: _push(repository, head, host))}
    if repository.signs_commits:
        found[Right.SIGN] = _tried(lambda: _sign(repository, head, host))
    if repository.forge_kind:
        try:
            found |= forge_for(repository).rights(base, head)
        except RunnerError as error:
            found[Right.USE_API] = _failure(error)
        else:
            found[Right.USE_API] = GRANTED
            if repository.forge_kind == ForgeKind.GITEA and found[Right.PUSH].is_granted:
                found[Right.PUSH] = _push_on_gitea(repository, found)
    if repository.delivery_mode != DeliveryMode.PUSH:
        found.pop(Right.PUSH_DIRECTLY, None)
    elif not found[Right.PUSH].is_granted:
        found[Right.PUSH_DIRECTLY] = Answer(found[Right.PUSH].grant, "It takes the right to push a branch.")
    elif Right.PUSH_DIRECTLY not in found or remote.ssh_key:  # the key may be another account's than the token
        found[Right.PUSH_DIRECTLY] = Answer(Grant.UNKNOWN, f"A rule that protects {base} shows only at a real push.")
    return {right: found[right] for right in Right if right in found}


def _push(repository: Repository, head: str, host: Host) -> str:
    remote, prefix = repository.remote(), repository.branch_prefix
    if repository.delivery_mode != DeliveryMode.PUSH:
        for branch in git.remote_branches(remote.url, host, remote):
            if prefix.startswith(f"{branch}/"):
                raise RunnerError(
                    f"Git cannot make branches under {prefix} beside the branch {branch}. Change the prefix."
                )
    git.push(remote, head, f"{prefix}0/connection-test", host, dry_run=True)
    return "Tried as a dry run, which meets no hook and no branch's rules."


def _push_on_gitea(repository: Repository, found: Rights) -> Answer:
    """Gitea lets any reader begin a push, to propose a change. A status takes the same right as a branch does."""
    address = parse_git_address(repository.url)
    if repository.encrypted_api_token or not (address and address.is_web):
        return Answer(Grant.UNKNOWN, "Gitea takes a dry run from any reader. See that git's token or key may write.")
    return found[Right.PUSH] if found[Right.SET_STATUS].is_granted else found[Right.SET_STATUS]


def _sign(repository: Repository, head: str, host: Host) -> str:
    by = repository.committer()
    git.commit_changes(repository.remote(), head, (), message="Test", when=timezone.now(), host=host, by=by)
    public = load_ssh_private_key(by.signing_key.encode(), None).public_key()
    line = public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    return f"Your forge verifies them if the account of {by.email} has this signing key: {line}"


def _tried(attempt: Callable[[], str]) -> Answer:
    try:
        return Answer(Grant.GRANTED, attempt())
    except RunnerError as error:
        return _failure(error)


def _failure(error: RunnerError) -> Answer:
    return Answer(Grant.UNKNOWN if isinstance(error, TransientError) else Grant.MISSING, str(error))
