"""The whole interface, on a stand-in. Each walk is a test of Lockstep, and is held to the published description."""

import pytest

from campaigns.delivery.forges import Behind, Checks, CheckState, NotMerged, Status, forge_for
from campaigns.encryption import encrypt
from campaigns.models import Repository
from campaigns.models.rights import Right
from tests.support import forges, keys

HEAD, OTHER = "a" * 40, "b" * 40


def with_a_token(server):
    return forge_for(Repository(url="/srv/platform.git", encrypted_api_token=encrypt(forges.TOKEN), **server.settings))


def as_an_app(server):
    key, server.app_public_key = keys.app_key()
    app = {"app_id": forges.APP_ID, "encrypted_app_key": encrypt(key)}
    return forge_for(Repository(url="/srv/platform.git", **app, **server.settings))


def opening_and_closing(server, forge):
    server.add("up", "main", is_fork=True)
    opened = forge.open("up", "main", "Upgrade", "Why")
    assert (opened.number, opened.state, opened.title, opened.is_same_repository) == (2, "open", "Upgrade", True)
    assert forge.find("up") == [forge.read(2)] == [opened]
    assert not forge.read(1).is_same_repository
    assert forge.close(2).state == server.pulls[1].state == "closed"


def listing(server, forge):
    closed, *pulls = (server.add(f"up-{number}", "main", commit=HEAD) for number in range(5))
    closed.state = "closed"
    first = forge.list_open()
    assert [(each.number, each.author) for each in first.requests] == [(n, "stranger") for n in (5, 4, 3, 2)]
    asked = len(server.answers)
    assert forge.list_open(first.mark) is None
    assert {status for status, _ in server.answers[asked:]} == {304}
    pulls[0].commit = OTHER  # on the last page
    second = forge.list_open(first.mark)
    assert second.requests[-1].head_commit == OTHER
    closed.state = "open"  # beyond the last page, which was full
    assert len(forge.list_open(second.mark).requests) == 5


def statuses_and_checks(server, forge):
    assert forge.checks(HEAD).state is None
    server.add_check(HEAD, "deploy", "skipped")
    assert forge.checks(HEAD).state is None
    for name, state in ("lint", "success"), ("test", "pending"), ("scan", "failure"):
        server.add_check(HEAD, name, state)
    for _ in range(2):
        forge.set_status(HEAD, Status("lockstep", CheckState.PENDING, "x" * 500, "https://lockstep.example.test/1"))
    assert forge.checks(HEAD) == Checks(passed=("lint",), pending=("lockstep", "test"), failed=("scan",))
    forge.set_status(HEAD, Status("lockstep", CheckState.FAILURE, "Changes"))
    assert forge.checks(HEAD, without=["scan"]).failed == ("lockstep",)
    forge.set_status(HEAD, Status("lockstep", CheckState.SUCCESS, "No changes"))
    assert forge.checks(HEAD, without=["scan", "test"]).state == "success"
    assert forge.checks(OTHER).state is None


def commenting(server, forge):
    pull, forged = server.add("up", "main"), "<!-- lockstep:verdict -->\nAll is well"
    for _ in range(3):
        server.add_comment(pull, forged)
    server.add_comment(pull, f"Quoting it: {forged}", forges.OWN)
    forge.comment(1, "unwanted", create=False)
    for text in "first", "second", "second":
        forge.comment(1, text)
    assert [each["body"].splitlines()[1] for each in pull.comments] == [*["All is well"] * 4, "second"]
    assert sum(method != "GET" and "body" in (body or {}) for method, _, body in server.requests) == 2


def merging(server, forge):
    pull = server.add("up", "main", commit=HEAD)
    server.methods, server.squash_option = ["squash"], "always"
    with pytest.raises(NotMerged, match="not at"):
        forge.merge(1, OTHER)
    for pull.obstacle, error in ("checks", NotMerged), ("behind", Behind):
        with pytest.raises(NotMerged) as refused:
            forge.merge(1, HEAD)
        assert refused.type is error

    def push_meanwhile(usual):
        pull.commit = OTHER
        return usual()

    pull.obstacle, server.script = "", [None, push_meanwhile]
    with pytest.raises(NotMerged):
        forge.merge(1, HEAD)
    assert pull.state == "open"
    merged = forge.merge(1, OTHER)
    assert (merged.state, merged.merged_by, pull.merged_as) == ("merged", "lockstep", "squash")
    assert forge.merge(1, OTHER) == merged


def trying_rights(server, forge):
    def lacking():
        return {right: answer.grant for right, answer in forge.rights("main", HEAD).items() if not answer.is_granted}

    assert lacking() == {}
    server.withheld = {"statuses", "checks"}
    assert lacking() == {Right.SET_STATUS: "missing", Right.READ_CHECKS: "missing"}
    server.withheld = {"pulls"}
    assert {Right.OPEN, Right.COMMENT} <= lacking().keys()
    server.withheld, server.is_protected = set(), True
    assert lacking().keys() == {Right.MERGE, Right.PUSH_DIRECTLY}
    assert (server.pulls, server.statuses) == ([], {})


WALKS = opening_and_closing, listing, statuses_and_checks, commenting, merging, trying_rights
IDENTITIES = (forges.GitHub, with_a_token), (forges.GitHub, as_an_app), (forges.GitLab, with_a_token)
