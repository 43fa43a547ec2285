"""The ways in which the workflow says no."""


class Refused(Exception):
    """The change is against a rule. The message says which, and what to do."""


class Forbidden(Refused):
    """This person may not make the change."""
