"""The machine that a runner works on, and its line back to the caller."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from runners.host.cache_use import CacheUse
from runners.host.settings import HostSettings
from runners.host.wall import Wall


@dataclass(frozen=True, kw_only=True)
class Host:
    home: Path  # holds engines, providers, git mirrors and scratch folders
    settings: HostSettings = field(default_factory=HostSettings)
    progress: Callable[[str], None] = lambda line: None  # gets one scrubbed line at a time
    cancel: Event = field(default_factory=Event)
    stalled: Event = field(default_factory=Event)  # set while an engine command only waits
    time_limit: float = 3600  # seconds for one engine command
    # `lockstep check` runs with whatever credentials its caller has. A worker passes on only an allow-list.
    inherit_environment: bool = False
    wall: Wall | None = None  # without one, a repository's code runs with all the trust of this process
    cache_use: CacheUse = field(default_factory=CacheUse)  # the cache entries that this job uses, which are not evicted
