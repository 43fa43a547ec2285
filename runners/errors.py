"""Failures whose message is written for the person who has to act on it."""


class RunnerError(Exception):
    """Says what failed, where, and what to do next. Holds no secret."""


class TransientError(RunnerError):
    """A failure that may pass by itself, such as a network fault or a state that moved between two plans."""


class Busy(TransientError):
    """A server is down or limits the rate of requests, and may have said how long to stay away."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds


class Cancelled(RunnerError):
    """The caller asked for the work to stop."""
