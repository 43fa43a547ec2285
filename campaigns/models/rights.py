"""What a test of a repository's connection tries. Its result is stored under these names."""

from enum import StrEnum


class Right(StrEnum):
    READ = "Read the repository"
    PUSH = "Push a branch"
    SIGN = "Sign commits"
    USE_API = "Use the forge's API"
    OPEN = "Open pull requests"
    SET_STATUS = "Set commit statuses"
    COMMENT = "Comment on pull requests"
    READ_CHECKS = "Read checks"
    MERGE = "Merge into the base branch"
    PUSH_DIRECTLY = "Push to the base branch"
