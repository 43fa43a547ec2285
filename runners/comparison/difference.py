"""The base and the merge as trees, and the files in which they differ."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from runners import git
from runners.comparison.module_commits import pointed
from runners.errors import RunnerError
from runners.git.merges import Merged, merge_head
from runners.git.reading import CommitTrees
from runners.hcl import Unreadable
from runners.host import Host
from runners.host.scratch import scratch_folder
from runners.inputs.checkout import Checkout
from runners.masking import Scrubber, learn_spec
from runners.proposals import ComparisonSpec, Incomparable
from runners.revision.packages import Packages
from runners.revision.releases import Releases
from runners.source.addresses import OWN_REPOSITORY, ModuleSource, module_source
from runners.source.roots import find_roots
from runners.source.terragrunt.fetching import fetch_nothing
from runners.source.terragrunt.finding import find_units
from runners.source.tree import Tree
from runners.spec import RevisionSpec


class Difference:
    """Making it fetches only what the base names. So does reading it, until `head.complete` is called."""

    def __init__(self, spec: ComparisonSpec, trees: CommitTrees, scratch: Path, scrubber: Scrubber) -> None:
        self.spec, self.trees, self.host, self.scrub = spec, trees, trees.host, scrubber.scrub
        self.releases = Releases(_as_revision(spec), scratch, self.host, scrubber)
        self.packages = Packages(self.releases, spec.remote, scratch, self.host)
        self._catalogs: dict[tuple[str, str], Tree] = {}
        merged = merge_head(spec.remote, spec.base, spec.head, self.host) if spec.head else Merged(spec.base, spec.base)
        self.start = merged.start
        contents, self.unpointed = pointed(trees.at(merged.commit), spec, self.fetch_for_base)
        commit = git.commit_contents(spec.remote, merged.commit, contents, self.host)
        changes = git.changes_between(spec.remote, spec.base, commit, self.host, with_submodules=True)
        self.changes = {change.path: change for change in changes}
        _require_text_names(self.changes)
        self.base = Checkout(trees, spec.base, scratch / "base")
        self.head = Checkout(trees, commit, scratch / "head")
        self.unfetched = self.base.complete(spec.environments) if changes else {}

    def fetch_for_base(self, source: ModuleSource) -> Tree:
        self._catalogs[source.clone_url, source.ref] = tree = self.packages.git.fetch(source)
        return tree

    def fetch_for_head(self, source: ModuleSource) -> Tree:
        """Gives only a catalog that the base has asked for."""
        return self._catalogs.get((source.clone_url, source.ref)) or fetch_nothing(source)

    def is_own(self, module: ModuleSource) -> bool:
        """Whether the module's package is the repository that is compared."""
        urls = OWN_REPOSITORY, self.spec.remote.url, *self.spec.other_urls
        return any(module_source(f"git::{url}").package == module.package for url in urls)

    @cached_property
    def base_roots(self) -> set[str]:
        """With units. Those in a submodule are left out, as in a scan."""
        return _roots(self.trees.at(self.spec.base))

    @cached_property
    def head_roots(self) -> set[str]:
        return _roots(self.trees.at(self.head.tree.commit))

    @cached_property
    def planned_roots(self) -> set[str]:
        """The folders of the spec's environments."""
        roots = set()
        for environment in self.spec.environments:
            with suppress(Unreadable):  # planning it says so
                roots.add(self.base.tree.resolve(environment.path))
        return roots


@contextmanager
def difference(spec: ComparisonSpec, host: Host) -> Iterator[Difference]:
    """Every error that leaves the block is scrubbed."""
    scrubber = Scrubber()
    learn_spec(scrubber, _as_revision(spec))
    try:
        with scratch_folder(host) as scratch, git.commit_trees(spec.remote, spec.base, host) as trees:
            yield Difference(spec, trees, scratch, scrubber)
    except RunnerError as error:
        error.args = (scrubber.scrub(str(error)),)
        raise
    except OSError as error:
        raise RunnerError(f"Cannot compare the commits: {error}. Check the free space under {host.home}.") from None


def _as_revision(spec: ComparisonSpec) -> RevisionSpec:
    return RevisionSpec(
        remote=spec.remote,
        branch=spec.base,
        upgrades=(),
        environments=spec.environments,
        resolution=spec.resolution,
        platforms=spec.platforms,
    )


def _require_text_names(paths: Iterable[str]) -> None:
    for path in paths:
        if (shown := os.fsencode(path).decode(errors="backslashreplace")) != path:
            raise Incomparable(f"The head changes {shown}, whose name is not UTF-8. Lockstep cannot compare that.")


def _roots(tree: Tree) -> set[str]:
    return {*find_roots(tree), *find_units(tree)}
