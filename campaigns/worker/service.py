"""A Celery worker and its sweeper, as threads of this process. `serve` embeds one; `worker` is nothing else."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from threading import Event, Thread

from celery.worker.worker import WorkController
from django.db import Error, connection

from campaigns import tasks
from campaigns.config.celery import app
from campaigns.models import Worker
from campaigns.worker import sweeper
from campaigns.worker.slots import OTHER_SLOTS, Slots

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, queues: Sequence[str], concurrency: int) -> None:
        self.queues, self.concurrency = list(queues), concurrency
        self.slots = Slots(concurrency)
        self._stopped = Event()
        self._sweeper = Thread(target=self._sweep, name="sweeper", daemon=True)

    def start(self) -> None:
        tasks.register(self.slots)
        app.set_default()
        # The spare thread takes the messages that find every slot full.
        threads = self.concurrency + OTHER_SLOTS + 1
        consumer = WorkController(
            app=app,
            hostname=self.slots.name,
            pool_cls="threads",
            concurrency=threads,
            queues=self.queues,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )
        Thread(target=consumer.start, name="celery", daemon=True).start()
        self._sweeper.start()

    def stop(self) -> None:
        """Ends the jobs under way, which go back on the queue."""
        self.slots.close(cancel=True)
        self.slots.wait_until_idle(20)
        self._stopped.set()
        self._sweeper.join(5)
        with suppress(Error):
            Worker.objects.filter(name=self.slots.name).delete()

    def _sweep(self) -> None:
        while not self._stopped.is_set():
            try:
                sweeper.sweep(self.slots.name, self.queues, self.concurrency)
            except Exception:
                logger.exception("The sweep failed and will be repeated")
                connection.close()
            self._stopped.wait(sweeper.SWEEP_SECONDS)
