"""Which states an environment has and reads, as one branch's files say."""

from collections.abc import Sequence

from campaigns.models import Variable
from campaigns.workflow.steps.reads import Found
from runners.source import discovery, sensitive_outputs
from runners.source.moves import Known
from runners.source.state_places import PLACING, unit_key
from runners.source.state_reads import state_reads
from runners.source.states import State
from runners.source.tree import Tree
from runners.spec import RootKind

_INPUT = "TF_VAR_"


def of(
    tree: Tree, root: Known | discovery.Environment, kind: RootKind, state: State | None, variables: Sequence[Variable]
) -> Found:
    """`variables` are those that apply. A scan decrypts none, so what depends on one is not known."""
    names = [each.name for each in variables if each.kind == Variable.Kind.ENV]
    supplied = [name.removeprefix(_INPUT) for name in names if name.startswith(_INPUT)]
    is_moved = any(_may_move_the_state(each, root.backend_files) for each in variables)
    return Found(
        state_key=state.key if state and not is_moved else "",
        unit_key=unit_key(root.path) if kind is RootKind.TERRAGRUNT else "",
        reads=state_reads(tree, root.path, root.workspace, root.var_files, supplied),
        sensitive_outputs=sensitive_outputs.of_root(tree, root.path),
    )


def _may_move_the_state(variable: Variable, backend_files: Sequence[str]) -> bool:
    if variable.kind == Variable.Kind.FILE:
        return variable.name in backend_files
    return variable.kind == Variable.Kind.BACKEND and variable.name in PLACING
