import click

from campaigns.cli import startup


@click.command()
def reencrypt() -> None:
    """Encrypt stored variables and credentials under the current secret key."""
    startup.open_database()
    from campaigns.workflow import variables

    click.echo(f"Secrets under the current key: {variables.reencrypt()}. LOCKSTEP_OLD_SECRET_KEYS can now be removed.")
