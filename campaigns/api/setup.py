"""Setting up repositories, environments, variables, commands and stages, through the pages' forms.

A save reads what is stored inside its own change, so that it never undoes what a scan or another script just wrote.
"""

from functools import partial

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Router, Status
from ninja.pagination import paginate

from campaigns.api import reading, schemas, setup_inputs
from campaigns.api.auth import Request, Token
from campaigns.api.forms import validated
from campaigns.api.paging import ById
from campaigns.forms.repositories import CommandForm, EnvironmentForm, RepositoryForm, VariableForm
from campaigns.forms.stages import StageForm
from campaigns.models import Command, Environment, Repository, Scope, Stage, User, Variable
from campaigns.workflow import commands, connections, environments, repositories, stages, variables, workspaces
from campaigns.workflow.transaction import change

_ADMIN = Token(Scope.ADMINISTER)
_TAGS = ["Administer"]
router = Router(tags=_TAGS, auth=_ADMIN)


# An address belongs to one router, and those on `reading.router` are also read.
@reading.router.post("repositories", response={201: schemas.Repository}, auth=_ADMIN, tags=_TAGS)
def add_repository(request: Request, body: setup_inputs.NewRepository) -> Status[Repository]:
    """Also starts its scan, which sets `scanned_at` or `scan_error`."""
    with change():
        return Status(201, _save_repository(None, body, request.auth))


@reading.router.patch("repositories/{int:pk}", response=schemas.Repository, auth=_ADMIN, tags=_TAGS)
def change_repository(request: Request, pk: int, body: setup_inputs.RepositorySettings) -> Repository:
    with change():
        return _save_repository(get_object_or_404(Repository, pk=pk), body, request.auth)


def _save_repository(stored: Repository | None, body: setup_inputs.Settings, by: User) -> Repository:
    form = validated(partial(RepositoryForm, instance=stored), body.given())
    return repositories.save(form.instance, form.secrets(), by=by)


@reading.router.delete("repositories/{int:pk}", response={204: None}, auth=_ADMIN, tags=_TAGS)
def remove_repository(request: Request, pk: int) -> Status[None]:
    repositories.remove(get_object_or_404(Repository, pk=pk), by=request.auth)
    return Status(204, None)


@router.post("repositories/{int:pk}/scan", response={202: schemas.Repository})
def scan_repository(request: Request, pk: int) -> Status[Repository]:
    repository = get_object_or_404(Repository, pk=pk)
    repositories.rescan(repository, by=request.auth)
    return Status(202, repository)


@router.post("repositories/{int:pk}/connection-test", response={202: schemas.Connection})
def request_connection_test(request: Request, pk: int) -> Status[Repository]:
    """Has a worker try each right. It changes nothing in git or on the forge."""
    repository = get_object_or_404(Repository, pk=pk)
    connections.request(repository, by=request.auth)
    return Status(202, repository)


@router.get("repositories/{int:pk}/connection-test", response=schemas.Connection)
def read_connection_test(request: Request, pk: int) -> Repository:
    """What the last test found. Saving the repository empties it."""
    return get_object_or_404(Repository, pk=pk)


@router.post("repositories/{int:pk}/workspaces", response={202: schemas.Repository})
def find_workspaces(request: Request, pk: int) -> Status[Repository]:
    """Adds an environment for each workspace that a root selects in HCP Terraform, and sets `workspaces_sought_at`."""
    repository = get_object_or_404(Repository, pk=pk)
    workspaces.find(repository, by=request.auth)
    return Status(202, repository)


@router.post("repositories/{int:pk}/archive", response=schemas.Repository)
def archive_repository(request: Request, pk: int) -> Repository:
    repositories.archive(repository := get_object_or_404(Repository, pk=pk), by=request.auth)
    return repository


@router.post("repositories/{int:pk}/restore", response=schemas.Repository)
def restore_repository(request: Request, pk: int) -> Repository:
    repositories.restore(repository := get_object_or_404(Repository, pk=pk), by=request.auth)
    return repository


@reading.router.post("environments", response={201: schemas.Environment}, auth=_ADMIN, tags=_TAGS)
def add_environment(request: Request, body: setup_inputs.NewEnvironment) -> Status[Environment]:
    with change():
        new = Environment(repository=get_object_or_404(Repository, pk=body.repository_id))
        return Status(201, _save_environment(new, body, request.auth))


@reading.router.patch("environments/{int:pk}", response=schemas.Environment, auth=_ADMIN, tags=_TAGS)
def change_environment(request: Request, pk: int, body: setup_inputs.EnvironmentSettings) -> Environment:
    with change():
        return _save_environment(get_object_or_404(Environment.objects.listed(), pk=pk), body, request.auth)


@reading.router.delete("environments/{int:pk}", response={204: None}, auth=_ADMIN, tags=_TAGS)
def remove_environment(request: Request, pk: int) -> Status[None]:
    """Only one that is missing or ignored."""
    environments.remove(get_object_or_404(Environment.objects.listed(), pk=pk), by=request.auth)
    return Status(204, None)


def _save_environment(environment: Environment, body: setup_inputs.Settings, by: User) -> Environment:
    form = validated(partial(EnvironmentForm, instance=environment), body.given())
    return environments.save(form.instance, by=by)


@router.get("repositories/{int:pk}/variables", response=list[schemas.Variable])
@paginate(ById)
def list_variables(request: Request, pk: int) -> QuerySet[Variable]:
    """Without their values."""
    return get_object_or_404(Repository, pk=pk).variables.select_related("stage").defer("encrypted_value")


@router.post("repositories/{int:pk}/variables", response=schemas.Variable)
def set_variable(request: Request, pk: int, body: setup_inputs.NewVariable) -> Variable:
    """Replaces the variable of the same kind, name, stage and environment, if there is one."""
    with change():
        form = validated(partial(VariableForm, repository=get_object_or_404(Repository, pk=pk)), body.given())
        return variables.put(form.instance, form.cleaned_data["value"], by=request.auth)


@router.delete("repositories/{int:pk}/variables/{int:variable_id}", response={204: None})
def remove_variable(request: Request, pk: int, variable_id: int) -> Status[None]:
    repository = get_object_or_404(Repository, pk=pk)
    variables.remove(get_object_or_404(repository.variables, pk=variable_id), by=request.auth)
    return Status(204, None)


@router.get("repositories/{int:pk}/commands", response=list[schemas.Command])
@paginate(ById)
def list_commands(request: Request, pk: int) -> QuerySet[Command]:
    return get_object_or_404(Repository, pk=pk).commands.select_related("stage")


@router.post("repositories/{int:pk}/commands", response=schemas.Command)
def set_command(request: Request, pk: int, body: setup_inputs.NewCommand) -> Command:
    """Replaces the command of the same kind, stage and environment, if there is one."""
    with change():
        form = validated(partial(CommandForm, repository=get_object_or_404(Repository, pk=pk)), body.given())
        return commands.put(form.instance, by=request.auth)


@router.delete("repositories/{int:pk}/commands/{int:command_id}", response={204: None})
def remove_command(request: Request, pk: int, command_id: int) -> Status[None]:
    repository = get_object_or_404(Repository, pk=pk)
    commands.remove(get_object_or_404(repository.commands, pk=command_id), by=request.auth)
    return Status(204, None)


@router.get("stages", response=list[schemas.ConfiguredStage])
@paginate(ById)
def list_stages(request: Request) -> QuerySet[Stage]:
    return Stage.objects.all()


@router.post("stages", response={201: schemas.ConfiguredStage})
def add_stage(request: Request, body: setup_inputs.NewStage) -> Status[Stage]:
    with change():
        return Status(201, _save_stage(None, body, request.auth))


@router.get("stages/{slug:stage}", response=schemas.ConfiguredStage)
def read_stage(request: Request, stage: str) -> Stage:
    return get_object_or_404(Stage, name=stage)


@router.patch("stages/{slug:stage}", response=schemas.ConfiguredStage)
def change_stage(request: Request, stage: str, body: setup_inputs.StageSettings) -> Stage:
    """Open campaigns take what is stricter, and keep their own policy otherwise."""
    with change():
        return _save_stage(get_object_or_404(Stage, name=stage), body, request.auth)


def _save_stage(stored: Stage | None, body: setup_inputs.Settings, by: User) -> Stage:
    form = validated(partial(StageForm, instance=stored), body.given())
    return stages.save(form.instance, by=by)


@router.delete("stages/{slug:stage}", response={204: None})
def remove_stage(request: Request, stage: str) -> Status[None]:
    stages.remove(get_object_or_404(Stage, name=stage), by=request.auth)
    return Status(204, None)
