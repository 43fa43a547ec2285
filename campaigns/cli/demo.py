import os

import click
from django.conf import settings

from campaigns.cli import server, startup
from campaigns.config import runner_settings
from campaigns.demo import sample
from runners.host import Host
from runners.host.wall import Wall, kernel


@click.command()
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
def demo(port: int) -> None:
    """Serve sample campaigns over sample repositories, on loopback."""
    listener = server.listen("127.0.0.1", port)
    # A database of its own keeps sample accounts out of a real installation.
    home = runner_settings.home() / "demo"
    for name in "DATABASE_URL", "REDIS_URL", "LOCKSTEP_URL", "LOCKSTEP_NOTIFY_URLS":
        os.environ.pop(name, None)
    os.environ["LOCKSTEP_HOME"] = str(home)
    os.environ["LOCKSTEP_LIST_ENGINES"] = "installed"
    os.environ.setdefault("LOCKSTEP_LOG_LEVEL", "WARNING")  # or the log would scroll the passwords away
    if kernel.obstacle():  # the sample is trusted, and the Workers page says that the wall is off
        os.environ["LOCKSTEP_WALL"] = "off"
    startup.open_database()
    if wall := settings.WALL:
        settings.WALL = Wall(hidden=(*wall.hidden, home.parent), shown=(home / "sample",))
    host = Host(home=home, settings=runner_settings.host_settings(), progress=lambda line: click.echo(line, err=True))
    built = sample.build(home / "sample", host)
    sample.add_shop(built, host)
    sample.add_live(built, host)
    os.environ["TF_CLI_CONFIG_FILE"] = str(built.cli_configuration)
    startup.leave_callers_folder()
    from campaigns.demo import seed

    passwords = seed.accounts()
    seed.start_campaigns(built, host)
    seed.add_rule(built)
    click.echo(f"Lockstep is at {server.address(listener)}")
    for name, password in passwords.items():
        click.echo(f"Sign in: {name} {password}")
    click.echo(f"API token: {seed.token()}")
    server.Server(listener).run()
