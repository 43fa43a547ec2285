"""Turn upgrades into a patch: fixes merged, pins edited, releases resolved once, lock files moved."""

from runners.revision.patch import build, preview

__all__ = ["build", "preview"]
