"""Setting and removing variables. Their values are never read back, except by a worker."""

from campaigns import jobs
from campaigns.access import Action
from campaigns.audit import chain
from campaigns.encryption import decrypt, encrypt
from campaigns.models import Job, PullRequestWatch, Repository, SigningKey, User, Variable
from campaigns.workflow.steps import revisions as revision_steps
from campaigns.workflow.transaction import attempt, change


def put(variable: Variable, value: str, *, by: User) -> Variable:
    """Replaces the variable of the same scope, kind and name, if there is one."""
    with attempt("set a variable", variable, by, Action.ADMINISTER):
        stored, _ = Variable.objects.update_or_create(
            repository=variable.repository,
            stage=variable.stage,
            environment=variable.environment,
            kind=variable.kind,
            name=variable.name,
            defaults={"encrypted_value": encrypt(value)},
        )
        _record("variable.set", stored, by)
    return stored


def remove(variable: Variable, *, by: User) -> None:
    with attempt("remove a variable", variable, by, Action.ADMINISTER):
        _record("variable.removed", variable, by)
        variable.delete()


def reencrypt() -> int:
    """Puts every stored secret under the current key, all or none. Returns how many there are."""
    count = 0
    with change():
        for model, names in (
            (Variable, ("value",)),
            (Repository, Repository.SECRETS),
            (PullRequestWatch, PullRequestWatch.SECRETS),
            (SigningKey, ("seed",)),
        ):
            for field in (f"encrypted_{name}" for name in names):
                for pk, stored in model.objects.exclude(**{field: ""}).values_list("pk", field):
                    count += model.objects.filter(pk=pk).update(**{field: encrypt(decrypt(stored))})
        chain.record("secrets.reencrypted", "stored secrets", count=count)
    return count


def _record(kind: str, variable: Variable, by: User) -> None:
    environment, scope = variable.environment, variable.scope
    chain.record(kind, variable, by=by, environment=environment, variable_kind=variable.kind, scope=scope)
    # Either may move a state that others read, and a file may be the one that an environment lacks.
    if variable.kind in (Variable.Kind.FILE, Variable.Kind.BACKEND):
        jobs.enqueue(Job.Kind.SCAN, [variable.repository_id])
    revision_steps.scope_changed(variable, f"The variable {variable} changed.")
