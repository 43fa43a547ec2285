import sys

import click
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from campaigns.cli import startup


@click.command()
@click.argument("username")
@click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")
def createadmin(username: str, password_stdin: bool) -> None:
    """Create an account that is admin, operator and auditor. To reset a password: lockstep manage changepassword."""
    startup.open_database()
    from campaigns.models import Role, User
    from campaigns.workflow import people

    user = User(username=username.strip(), roles=[Role.ADMIN, Role.OPERATOR, Role.AUDITOR])
    try:
        user.full_clean(exclude=["password"])
        if password_stdin:
            password = sys.stdin.readline().rstrip("\r\n")
        else:
            password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
        validate_password(password, user)
    except ValidationError as error:
        raise click.ClickException(" ".join(error.messages)) from error
    people.save(user, (), password, by=None)
    click.echo(f"Created {user}. Sign in, then add an approver under Settings, People.")
