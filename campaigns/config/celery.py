"""The queue. Its messages only wake workers; the work itself is in the Job table."""

from celery import Celery
from django.conf import settings

WORK_TASK = "lockstep.work"
# A message is not worth waiting for: whoever sends it is a page or holds a lease.
_REDIS = {"socket_connect_timeout": 3.0, "socket_timeout": 3.0, "max_retries": 0}

app = Celery("lockstep", fixups=[])
app.conf.update(
    broker_url=settings.REDIS_URL or "memory://localhost/",
    broker_transport_options=_REDIS if settings.REDIS_URL else {"polling_interval": 0.1},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
)
