"""What one branch says of the environments that are known: where each is now, with which files, or that it is gone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from campaigns.models import Environment, Variable
from campaigns.worker import scanned_reads
from campaigns.workflow.scans import Reading, discovery_digest
from runners.errors import RunnerError
from runners.source import discovery, moves
from runners.source.matching import lacks_a_backend_file, proposal_for
from runners.source.moves import Known
from runners.source.named_roots import described
from runners.source.pins import root_pins
from runners.source.states import State
from runners.source.tree import BadLink, Tree, join


class Branch:
    def __init__(
        self,
        tree: Tree,
        renames: Mapping[str, str],
        proposals: Sequence[discovery.Environment],
        variables: Sequence[Variable],
    ) -> None:
        """`proposals` are the base branch's, whichever branch this is."""
        self.tree, self.renames, self.proposals = tree, renames, proposals
        self.stored_files = [variable for variable in variables if variable.kind == Variable.Kind.FILE]
        self.variables = variables
        self.by_digest = {discovery_digest(proposal): proposal for proposal in proposals}
        self.by_folder = defaultdict(list)
        for proposal in proposals:
            self.by_folder[proposal.path].append(proposal)

    def read(self, environments: Sequence[Environment], *, is_base: bool) -> dict[int, Reading]:
        known = {environment.pk: _known(environment) for environment in environments}
        followed = moves.follow(self.tree, known, self.renames, self.proposals)
        stayed = [each for each in environments if followed[each.pk] == known[each.pk]]
        taken = {each.discovery_digest for each in stayed}
        return {each.pk: self._read(each, followed[each.pk], taken, is_base=is_base) for each in environments}

    def claim(self, environments: Sequence[Environment], read: Mapping[int, Reading]) -> dict[int, Reading]:
        """Adds to another branch's readings the proposals of this base branch that are the same environments.

        A rename reaches one branch before the other. `renames` must lead from that branch to this one.
        """
        known = {pk: reading.known for pk, reading in read.items() if not reading.known.is_displaced}
        followed = moves.follow(self.tree, known, self.renames, self.proposals)
        claimed = dict(read)
        for environment in environments:
            here = followed.get(environment.pk)
            if here is None or here.is_displaced:
                continue
            reading = read[environment.pk]
            proposal = self._proposal(environment, here, has_moved=here.path != environment.path)
            claimed[environment.pk] = replace(reading, claims=reading.claims | {discovery_digest(proposal or here)})
        return claimed

    def _read(self, environment: Environment, known: Known, taken: set[str], *, is_base: bool) -> Reading:
        """`taken` has the discovery digests of the environments that are where they were."""
        if known.is_displaced:
            return Reading(known, missing_because=f"{known.path} now names another state.")
        has_moved = known.path != environment.path
        proposal = self._proposal(environment, known, has_moved=has_moved)
        if proposal and not has_moved and discovery_digest(proposal) in taken - {environment.discovery_digest}:
            proposal = None  # it has a row of its own
        claims = {discovery_digest(known)}
        if proposal:
            claims.add(discovery_digest(proposal))
        if proposal and proposal.path == known.path and environment.discovery_digest and is_base:
            known = self._with_files_of(proposal, known)
        if has_moved and "name" not in environment.corrected:
            name = proposal.name if proposal else known.name.replace(environment.path, known.path, 1)
            known = replace(known, name=name)

        digest = environment.discovery_digest
        if digest and (proposal or has_moved):
            digest = discovery_digest(proposal or known)
        reading = Reading(known, claims=frozenset(claims), discovery_digest=digest)
        return self._with_contents(reading, environment, self.by_folder[known.path] if is_base else ())

    def _proposal(self, environment: Environment, known: Known, *, has_moved: bool) -> discovery.Environment | None:
        if not has_moved and environment.discovery_digest in self.by_digest:
            return self.by_digest[environment.discovery_digest]
        proposal = proposal_for(self.tree, known, self.by_folder[known.path], self.renames)
        if proposal is None or environment.discovery_digest:
            return proposal
        # A person may have added it for another state of the same root.
        is_same = (proposal.workspace, proposal.backend_files) == (known.workspace, known.backend_files)
        return proposal if is_same and not known.backend_values else None

    def _with_files_of(self, proposal: discovery.Environment, known: Known) -> Known:
        """The workspace stays, since it is the state's and the proposal only guesses it."""
        if (known.var_files, known.backend_files) == (proposal.var_files, proposal.backend_files):
            return known
        if "var_files" not in known.corrected and not self._lost_its_var_files(known, proposal):
            known = replace(known, var_files=proposal.var_files)
        if "backend_files" in known.corrected:
            return known
        proposed = replace(known, backend_files=proposal.backend_files)
        if lacks_a_backend_file(known, proposal) and proposed.state_in(self.tree) != known.state:
            return known  # it is missing
        return proposed

    def _lost_its_var_files(self, known: Known, proposal: discovery.Environment) -> bool:
        """Planning without them would plan another thing, so the environment keeps them and is missing."""
        remaining = proposal.own_files or proposal.var_files
        if set(remaining) & set(proposal.var_files):
            return False
        paths = [join(known.path, name) for name in known.var_files]
        return any(not self._holds(path) and path not in self.renames for path in paths)

    def _with_contents(
        self, reading: Reading, environment: Environment, proposed: Sequence[discovery.Environment]
    ) -> Reading:
        """`proposed` are this branch's proposals for the same folder, where those are at hand."""
        known = reading.known
        if not known.has_configuration(self.tree):
            return replace(reading, missing_because=f"{known.path} has no configuration files.")
        # A file that git never held may come from a variable, a submodule or the prepare command.
        committed = environment.committed_files
        supplied = {variable.name for variable in self.stored_files if variable.applies_to(environment)}
        held = [name for name in known.files if self._holds(join(known.path, name))]
        gone = [name for name in known.files if name in committed and name not in (*held, *supplied)]
        reading = replace(reading, committed_files=(*held, *gone))
        if gone:
            return replace(reading, missing_because=f"{join(known.path, gone[0])} is gone.")
        try:
            root = root_pins(self.tree, known.path, known.workspace)
            found = proposed[0] if proposed else described(self.tree, known.path)
        except RunnerError as error:
            return replace(reading, missing_because=str(error))
        state = known.state_in(self.tree) or known.state
        applying = [variable for variable in self.variables if variable.applies_to(environment)]
        states = scanned_reads.of(self.tree, known, found.kind, state, applying)
        known = known if state == known.state else replace(known, state=state)
        return replace(reading, known=known, root=root, described=found, states=states)

    def _holds(self, path: str) -> bool:
        try:
            return self.tree.is_file(self.tree.resolve(path))
        except BadLink:
            return False


def on_no_branch(environment: Environment, branch: str) -> Reading:
    known = _known(environment)
    claims = frozenset({environment.discovery_digest, discovery_digest(known)})
    return Reading(known, claims=claims, missing_because=f"The branch {branch} is gone.")


def _known(environment: Environment) -> Known:
    return Known(
        name=environment.name,
        path=environment.path,
        workspace=environment.workspace,
        var_files=tuple(environment.var_files),
        backend_files=tuple(environment.backend_files),
        backend_values=tuple(environment.backend_values.items()),
        state=State(environment.state_digest, environment.state_is_complete) if environment.state_digest else None,
        stage=environment.stage.name if environment.stage else "",
        corrected=frozenset(environment.corrected),
        was_missing=environment.missing,
    )
