"""The queue. Its messages only wake workers; the work itself is in the Job table."""

from celery import Celery
from django.conf import settings

WORK_TASK = "lockstep.work"

app = Celery("lockstep", fixups=[])
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://localhost/",
    broker_transport_options={"socket_connect_timeout": 3.0} if settings.REDIS_URL else {"polling_interval": 0.1},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
)
