"""The sample repositories and campaigns of `lockstep demo`."""
