"""Reading a repository's branches."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from django.utils import timezone

from campaigns.models import Repository
from campaigns.worker import Store, nothing, readings, scanned_reads
from campaigns.worker.heads import branch_heads
from campaigns.workflow import scans
from runners import git
from runners.errors import RunnerError, TransientError
from runners.git_address import without_credentials
from runners.host import Host
from runners.source import discovery
from runners.spec import Remote


def perform(repository_id: int, host: Host) -> Store:
    repository = Repository.objects.filter(pk=repository_id).first()
    if repository is None:
        return nothing
    remote = repository.remote()
    base = repository.base_branch or git.default_branch(remote, host)
    seen_at = timezone.now()
    heads = branch_heads(repository, base, host)
    known, rows = scans.known_environments(repository)
    variables = list(repository.variables.defer("encrypted_value"))
    found_again: dict[int, scans.Reading] = {}
    problems = []
    for environment in known:
        if (environment.branch or base) not in heads:
            found_again[environment.pk] = readings.on_no_branch(environment, environment.branch)
            message = f"{environment} uses the branch {environment.branch}, which is gone."
            problems.append(discovery.Problem(environment.path, 1, message))
    with git.commit_trees(remote, heads[base], host) as trees, trees.following(base, heads[base]) as base_tree:
        found = discovery.scan(base_tree)
        problems += found.problems
        for branch, commit in heads.items():
            members = [member for member in known if (member.branch or base) == branch]
            renames = _renames(remote, repository.scanned_heads.get(branch, commit), commit, host)
            if branch == base:
                found_again |= readings.Branch(base_tree, renames, found.environments, variables).read(
                    members, is_base=True
                )
                continue
            with trees.following(branch, commit) as tree:
                read = readings.Branch(tree, renames, found.environments, variables).read(members, is_base=False)
            to_base = _renames(remote, commit, heads[base], host)
            found_again |= readings.Branch(base_tree, to_base, found.environments, variables).claim(members, read)
            theirs = [problem for reading in read.values() if reading.root for problem in reading.root.problems]
            problems += [replace(problem, file=f"{branch}:{problem.file}") for problem in theirs]
        claimed = {claim for reading in found_again.values() for claim in reading.claims}
        new = [proposal for proposal in found.environments if scans.discovery_digest(proposal) not in claimed]
        shared = [each for each in variables if each.environment_id is None]
        new_states = {each.name: scanned_reads.of(base_tree, each, each.kind, each.state, shared) for each in new}
    pins = [pin for proposal in found.environments for pin in proposal.pins]
    pins += (pin for reading in found_again.values() if reading.root for pin in reading.root.pins)
    scanned = scans.Scanned(
        url=repository.url,
        base_branch=base,
        heads=heads,
        seen_at=seen_at,
        rows=rows,
        readings=found_again,
        outdated={each.pk for each in known if scans.is_outdated(each, found_again[each.pk])},
        new=new,
        new_states=new_states,
        problems=sorted(set(problems)),
        addresses=_addresses(pins),
    )
    return partial(scans.store, repository_id, scanned)


def _renames(remote: Remote, old: str, new: str, host: Host) -> dict[str, str]:
    if old == new:
        return {}
    try:
        return git.renames(remote, old, new, host)
    except TransientError:
        raise
    except RunnerError:  # the commit of the last scan was rewritten away, or is another remote's
        return {}


def _addresses(pins: Iterable[discovery.Pin]) -> dict[tuple[str, str], str]:
    distinct = {(pin.kind, pin.source): pin.module for pin in pins}
    return {
        (kind.value, source): without_credentials(module.address) if module else source
        for (kind, source), module in distinct.items()
        if not kind.is_a_tool
    }
