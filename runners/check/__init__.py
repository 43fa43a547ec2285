"""Check an upgrade against a local repository, with no server and no database."""

from runners.check.report import Checked, Report, check, diagnose, find_safe
from runners.check.selection import CheckSpec

__all__ = ["CheckSpec", "Checked", "Report", "check", "diagnose", "find_safe"]
