"""Failures whose message is written for the person who has to act on it."""


class RunnerError(Exception):
    """Says what failed, where, and what to do next. Holds no secret."""


class TransientError(RunnerError):
    """A failure that may pass by itself, such as a network fault or a state that moved between two plans."""


class Cancelled(RunnerError):
    """The caller asked for the work to stop."""
