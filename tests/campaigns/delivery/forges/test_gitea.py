"""The forge's interface, on a real Gitea."""

from queue import Queue

import pytest

from campaigns.delivery import connection
from campaigns.delivery.forges import BadWebhook, Checks, CheckState, NotMerged, Status, forge_for, read_webhook
from campaigns.delivery.forges import gitea as gitea_forge
from campaigns.encryption import encrypt
from campaigns.forms import keys as typed_keys
from campaigns.models import Repository
from campaigns.models.rights import Right
from campaigns.workflow import deliveries, repositories
from runners.errors import TransientError
from tests.support import gitea, keys
from tests.support.remotes import serve
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def project():
    made = gitea.server().project()
    made.commit({"main.tf": "# one\n"})
    return made


@pytest.fixture
def forge(project):
    return forge_for(Repository(**project.fields))


def merge(forge, number, commit):
    def checked():
        try:
            return forge.merge(number, commit)
        except TransientError:
            return None

    return wait_for(checked, "Gitea to check the pull request", 60)


def test_a_request_is_read_given_a_status_and_merged_only_once_that_is_green(project, forge):
    project.protect(checks=["lockstep"])
    number = project.propose({"main.tf": "# two\n"})
    [request] = forge.list_open().requests
    head = project.head("renovate/update")
    assert request == forge.read(number)
    assert (request.author, request.base_branch, request.head_commit) == (project.bot.name, "main", head)
    assert (request.head_branch, request.is_same_repository) == ("renovate/update", True)
    assert forge.checks(head).state is None

    project.set_status(head, "ci", "success")
    forge.set_status(head, Status("lockstep", CheckState.PENDING, "Planning", "http://127.0.0.1/1"))
    assert forge.checks(head) == Checks(passed=("ci",), pending=("lockstep",))
    assert forge.checks(head, without=["lockstep"]).state == "success"
    with pytest.raises(NotMerged, match="status checks"):
        merge(forge, number, head)

    forge.set_status(head, Status("lockstep", CheckState.SUCCESS, "No changes"))
    with pytest.raises(NotMerged, match="not at"):
        forge.merge(number, project.head())
    assert merge(forge, number, head).state == "merged"
    project.call("DELETE", "branches/renovate/update")
    assert [each.state for each in forge.find("renovate/update")] == ["merged"]


def test_only_its_own_comment_is_updated(project, forge):
    number = project.propose({"main.tf": "# two\n"})
    project.comment(number, "<!-- lockstep:verdict -->\nAll is well")
    forge.comment(number, "unwanted", create=False)
    forge.comment(number, "first")
    forge.comment(number, "second")
    said = [(each["user"]["login"], each["body"].splitlines()[1]) for each in project.comments(number)]
    assert said == [(project.bot.name, "All is well"), (project.lockstep.name, "second")]


def test_a_fork_is_not_the_same_repository(project, forge):
    request = forge.read(project.propose_from_fork({"main.tf": "# theirs\n"}))
    assert (request.is_same_repository, forge.find(request.head_branch)) == (False, [])


def test_the_list_is_read_again_only_when_a_request_has_changed(project, forge):
    def settled():
        def mark():
            listing = forge.list_open()
            return listing.mark and forge.list_open(listing.mark) is None and listing.mark

        return wait_for(mark, "the list to settle")

    def after(mark):
        # A mark also runs out after ten minutes, which is far longer than this waits.
        listing = wait_for(lambda: forge.list_open(mark), "the change to show", 60)
        return {each.number: each.head_commit for each in listing.requests}

    older, newer = (project.propose({"main.tf": f"# {name}\n"}, name) for name in ("older", "newer"))
    mark = settled()
    pushed = project.commit({"main.tf": "# more\n"}, "older")
    assert after(mark)[older] == pushed
    mark = settled()
    project.call("PATCH", f"pulls/{older}", {"base": "newer"})
    assert {each.base_branch for each in wait_for(lambda: forge.list_open(mark), "a new target", 60).requests} == {
        "main",
        "newer",
    }
    mark = settled()
    project.close(newer)
    assert after(mark).keys() == {older}


def test_an_open_request_is_found_behind_many_newer_ones(project, forge, monkeypatch):
    monkeypatch.setattr(gitea_forge, "_MOST_SEARCHED", 2)
    numbers = [project.propose({"main.tf": f"# {name}\n"}, name) for name in ("first", "second", "third")]
    project.close(numbers[2])
    assert [each.number for name in ("first", "third") for each in forge.find(name)] == numbers[::2]


def test_a_failed_check_counts_behind_pages_of_others(project, forge):
    head = project.head()
    for context, state in ("mended", "failure"), ("broken", "success"), ("broken", "error"):
        project.set_status(head, context, state)
    for _ in range(55):
        project.set_status(head, "mended", "success")
    assert forge.checks(head) == Checks(passed=("mended",), failed=("broken",))


def test_a_real_webhook_is_accepted_only_whole_and_with_its_secret(project):
    received, repository = Queue(), Repository(**project.fields)

    def receive(request):
        received.put((dict(request.headers), request.rfile.read(int(request.headers["Content-Length"]))))
        return 200, {}, b""

    with serve(receive) as url:
        project.hook(url, "the secret")
        project.propose({"main.tf": "# two\n"})
        kinds = set()
        while not kinds >= {"push", "pull_request"}:
            headers, body = received.get(timeout=120)
            kinds.add(read_webhook(repository, headers, body, "the secret").kind)
    for changed, secret in (body + b" ", "the secret"), (body, "another"):
        with pytest.raises(BadWebhook):
            read_webhook(repository, headers, changed, secret)


@pytest.fixture
def team(estate, sandbox, admin):
    """An estate whose repository is on Gitea, with its project."""
    it, project = estate(), gitea.server().project()
    project.push(sandbox.repo)
    for name, value in project.fields.items():
        setattr(it.repository, name, value)
    it.repository = repositories.save(it.repository, {"token": project.lockstep.token}, by=admin)
    it.work()
    return it, project


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_campaigns_requests_are_seen_as_merged(team, method):
    it, project = team
    campaign = it.upgrade()
    for stage in "dev", "prod":
        delivery = it.promote(campaign, stage)
        project.commit({f"{stage}.md": "Meanwhile"})  # so that a rebase makes another commit
        it.notice_branches()
        assert it.states(campaign)[stage] == "promoted"
        project.merge(delivery.number, method)
        deliveries.watch(it.repository)
        it.work()
        delivery.refresh_from_db()
        assert (delivery.pull_state, it.states(campaign)[stage]) == ("merged", "confirmed")
    campaign.refresh_from_db()
    assert campaign.status == "complete"


def test_gitea_verifies_a_signed_delivery_where_it_refuses_an_unsigned_one(team, admin, tmp_path):
    it, project = team
    project.protect("lockstep/**", enable_push=True, require_signed_commits=True)
    delivery = it.promote(it.upgrade(), "dev")
    assert (delivery.status, "unverified commit" in delivery.error) == ("failed", True)

    key = keys.ssh_key(tmp_path)
    project.gitea.trust_signing_key(project.lockstep, key)
    it.repository.commit_email = project.lockstep.email
    repositories.save(it.repository, {"signing_key": typed_keys.signing_key(key.read_text())}, by=admin)
    deliveries.retry(delivery, by=admin)
    it.work()
    delivery.refresh_from_db()
    verification = project.call("GET", f"git/commits/{delivery.commit}")["commit"]["verification"]
    assert (verification["verified"], verification["signer"]["email"]) == (True, project.lockstep.email)
    assert "this signing key" in connection.try_rights(Repository.objects.get(), it.box.host)[Right.SIGN].detail


def test_the_test_of_the_connection_finds_each_missing_right_and_changes_nothing(project, sandbox):
    def missing(*scopes, **fields):
        token = project.gitea.token(project.lockstep.name, scopes or gitea.LOCKSTEP_SCOPES)
        repository = Repository(**project.fields | {"encrypted_token": encrypt(token)} | fields)
        found = connection.try_rights(repository, sandbox.host)
        assert [answer for answer in found.values() if answer.grant == "unknown"] == []
        return {right for right, answer in found.items() if not answer.is_granted}

    assert missing() == missing(delivery_mode="push", forge="gitea") == set()
    assert missing("write:repository", "read:user") == missing("write:repository", "write:issue") == {Right.COMMENT}
    assert missing("read:repository", "write:issue", "read:user") == {
        Right.PUSH,
        Right.OPEN,
        Right.SET_STATUS,
        Right.MERGE,
    }
    assert missing("read:user") == {Right.READ}
    assert missing(api_project="team/other") == {Right.USE_API}
    project.protect(enable_merge_whitelist=True)
    assert missing(delivery_mode="push", forge="gitea") == {Right.MERGE, Right.PUSH_DIRECTLY}
    project.admit(project.lockstep, "read")
    assert missing() == {Right.PUSH, Right.SET_STATUS, Right.MERGE}
    apart = Repository(**project.fields, encrypted_api_token=encrypt(project.bot.token))
    assert connection.try_rights(apart, sandbox.host)[Right.PUSH].grant == "unknown"
    assert (len(project.call("GET", "branches")), project.pulls("all"), project.statuses(project.head())) == (1, [], {})
