import signal
import time
from threading import Event

import click
from django.conf import settings

from campaigns.cli import startup


@click.command()
@click.option("--queue", "queues", multiple=True, default=["default"], show_default=True, help="Repeat for several.")
@click.option("--concurrency", type=click.IntRange(1), help="Plans at once.  [default: LOCKSTEP_CONCURRENCY]")
def worker(queues: tuple[str, ...], concurrency: int | None) -> None:
    """Scan, plan and deliver. SIGTERM lets the jobs under way finish; Ctrl-C hands them back."""
    startup.setup()
    if not settings.REDIS_URL:
        raise click.ClickException("A separate worker needs REDIS_URL. Without it, `lockstep serve` runs the plans.")
    startup.leave_callers_folder()
    if not startup.is_migrated():
        click.echo("Waiting for `lockstep serve` to update the database.", err=True)
        while not startup.is_migrated():
            time.sleep(1)
    from campaigns.worker.service import Service

    service = Service(queues, concurrency or settings.CONCURRENCY)
    terminated = Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    service.start()
    click.echo(f"Worker {service.slots.name} serves: {', '.join(queues)}")
    try:
        terminated.wait()
        service.slots.close(cancel=False)
        click.echo("Finishing the jobs under way.")
        service.slots.wait_until_idle(None)
    finally:
        service.stop()
