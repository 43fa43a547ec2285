"""Test the connection, on real git and a stand-in's API. `forges/test_gitea.py` has it on a real forge."""

import pytest

from campaigns.models import Job, Repository, Stage
from campaigns.queries import connections as queries
from campaigns.workflow import connections, repositories
from tests.support.story import script


@pytest.fixture
def it(delivering, github):
    made = delivering(["dev"], forge=github)
    Job.objects.all().delete()
    return made


def lacking(it, admin):
    connections.request(it.repository, by=admin)
    it.inline.work()
    rights = queries.rights(Repository.objects.get())
    return {right.name: right.detail for right in rights if right.state != "granted" and right.is_needed}


def test_a_missing_right_is_named_on_the_page_and_in_the_api_and_nothing_changes(it, github, admin, read):
    api, refs = script(admin, "read", "administer"), it.git("for-each-ref")
    path = f"/api/v1/repositories/{it.repository.pk}/connection-test"
    page = f"/repositories/{it.repository.pk}/connection/"
    github.withheld = {"statuses", "merge"}
    assert api.post(path).status_code == 202
    assert (github.requests, "A worker is trying" in read(page)) == ([], True)
    it.inline.work()
    missing = [
        (each["name"], each["is_needed"]) for each in api.get(path).json()["rights"] if each["state"] != "granted"
    ]
    assert missing == [("Set commit statuses", True), ("Merge into the base branch", False)]
    assert "lacks 1 right that" in read(page)
    assert "Commit statuses: read and write" in read(page)
    Stage.objects.update(merges_itself=True)
    assert "lacks 2 rights that" in read(page), "what is needed follows the settings, with no new test"
    github.withheld = set()
    assert (lacking(it, admin), "no missing right" in read(page)) == ({}, True)
    assert (it.git("for-each-ref"), github.pulls, github.statuses) == (refs, [], {})


def test_each_way_of_not_getting_through_is_told_apart(it, github, admin, read):
    github.script = [(503, {}, {})]
    assert "503" in lacking(it, admin)["Use the forge's API"]
    assert "cannot tell" in read(f"/repositories/{it.repository.pk}/connection/")
    github.tokens.clear()
    it.configure(branch_prefix="main/")
    found = lacking(it, admin)
    assert "Enter a valid API token" in found["Use the forge's API"]
    assert "beside the branch main" in found["Push a branch"]
    it.configure(base_branch="trunk")
    assert "no branch 'trunk'" in lacking(it, admin)["Read the repository"]


def test_a_result_is_never_shown_for_other_settings(it, admin):
    lacking(it, admin)
    repositories.save(Repository.objects.get(), {"api_token": "another"}, by=admin)
    assert Repository.objects.values_list("rights", "connection_tested_at").get() == ([], None)
    connections.request(it.repository, by=admin)
    repositories.save(Repository.objects.get(), {}, by=admin)
    assert not Job.objects.filter(kind=Job.Kind.TRY_RIGHTS).exists()
