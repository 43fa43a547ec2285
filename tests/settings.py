"""The product's settings, kept away from the contributor's own data folder and servers."""

import os
import tempfile

_home = tempfile.TemporaryDirectory(prefix="lockstep-tests-")
os.environ["LOCKSTEP_HOME"] = _home.name
for _name in "DATABASE_URL", "REDIS_URL", "LOCKSTEP_URL", "LOCKSTEP_SECRET_KEY":
    os.environ.pop(_name, None)

from campaigns.config.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
