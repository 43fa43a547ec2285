"""The one Celery task. A message names only a queue, so losing one or getting it twice does no harm."""

from django.db import connection

from campaigns.config.celery import WORK_TASK, app
from campaigns.worker.slots import Slots


def register(slots: Slots) -> None:
    @app.task(name=WORK_TASK, lazy=False)
    def work(queue: str) -> None:
        try:
            while slots.work(queue):
                pass
        finally:
            connection.close()
