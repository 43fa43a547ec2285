"""Starting Django, for the commands that need it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click
import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import OperationalError, connection, connections
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock


def setup() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "campaigns.config.settings")
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise click.ClickException(str(error)) from error
    except OSError as error:
        raise click.ClickException(f"{error}. Set LOCKSTEP_HOME to a folder that Lockstep can write.") from error


def open_database() -> None:
    """Sets Django up and brings the database to this release's schema."""
    setup()
    with _reachable(), FileLock(settings.HOME / "migrate.lock"):
        if not is_migrated():
            click.echo("Updating the database.", err=True)
            call_command("migrate", verbosity=0)
    connections.close_all()


def is_migrated() -> bool:
    with _reachable():
        executor = MigrationExecutor(connection)
        return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def leave_callers_folder() -> None:
    """So that a stray `campaigns/` in the caller's folder is never imported."""
    if configuration := os.environ.get("TF_CLI_CONFIG_FILE"):
        os.environ["TF_CLI_CONFIG_FILE"] = os.path.abspath(configuration)  # noqa: PTH100 (a link stays a link)
    os.environ["LOCKSTEP_HOME"] = str(settings.HOME)
    os.chdir(settings.HOME)


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        cause = str(error).partition("\n")[0]
        raise click.ClickException(f"Cannot open the database: {cause}. Start it, or correct DATABASE_URL.") from error
