"""Turn upgrades into a patch: fixes merged, pins edited, releases resolved once, lock files moved."""

from runners.revision.patch import build, nothing_uses, preview

__all__ = ["build", "nothing_uses", "preview"]
