"""What people may type where the text later reaches git or an engine."""

import re
from pathlib import PurePosixPath

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator

from runners.errors import RunnerError
from runners.names import NOT_IN_A_BRANCH
from runners.spec import Engine

branch_name = RegexValidator(NOT_IN_A_BRANCH, "That is not a git branch name.", inverse_match=True)
workspace_name = RegexValidator(r"^\w[\w.-]*\Z", "Use letters, digits, dots, dashes and underscores.", flags=re.ASCII)


def git_url(url: str) -> None:
    if re.match(r"https?://[^/]*@|\w+://[^/@]*:[^/@]*@", url, re.IGNORECASE):
        raise ValidationError("Leave credentials out of the address. Enter them below, where they are encrypted.")
    if not re.fullmatch(r"(https?|ssh|git)://\w\S+|(file://)?/.+|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//)\S+", url):
        raise ValidationError(
            "Enter an address that git can clone: https://host/team/repo.git, git@host:team/repo.git, "
            "or an absolute path on the worker."
        )


def inner_path(path: str) -> None:
    if path.startswith("-"):
        raise ValidationError("A path cannot start with a dash. Enter one such as envs/prod.")
    if path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValidationError(f"{path} leads out of the repository. Enter a path inside it, such as envs/prod.")


def engine_name(text: str) -> None:
    try:
        Engine.parse(text)
    except RunnerError as error:
        raise ValidationError(str(error)) from error
