"""GitHub, and GitHub Enterprise."""

from collections.abc import Collection, Mapping
from functools import cached_property, partial
from urllib.parse import quote

from msgspec import Struct

from campaigns.delivery.forges import comments, etags, webhooks
from campaigns.delivery.forges.interface import (
    Behind,
    Checks,
    CheckState,
    Listing,
    NotMerged,
    Request,
    State,
    Status,
    require_head,
    require_merged,
)
from campaigns.delivery.forges.pulls import Pull, status_body
from campaigns.delivery.forges.rights import (
    GRANTED,
    NO_COMMIT,
    Answer,
    Grant,
    Rights,
    first_doubt,
    probe,
)
from campaigns.delivery.forges.webhooks import Webhook, WebhookKind
from campaigns.models.forge_address import Address
from campaigns.models.rights import Right
from runners import github_app
from runners.forge_api import Api, Body, Refusal
from runners.spec import GitHubApp

_STATES = {"success": CheckState.SUCCESS, "pending": CheckState.PENDING}
_MOST_STATUSES = 990  # of one commit and context; GitHub refuses any after 1,000
_EVENTS = {
    "push": WebhookKind.PUSH,
    "pull_request": WebhookKind.PULL_REQUEST,
    "status": WebhookKind.CHECK,
    "check_run": WebhookKind.CHECK,
    "check_suite": WebhookKind.CHECK,
}


class _Status(Struct):
    context: str
    state: str


class _Statuses(Struct):
    statuses: list[_Status]


class _CheckRun(Struct):
    name: str
    status: str
    conclusion: str | None

    @property
    def state(self) -> CheckState | None:
        if self.status != "completed":
            return CheckState.PENDING
        if self.conclusion in ("neutral", "skipped"):
            return None
        return CheckState.SUCCESS if self.conclusion == "success" else CheckState.FAILURE


class _CheckRuns(Struct):
    check_runs: list[_CheckRun]


class _Mergeability(Struct):
    mergeable_state: str = ""


class _Branch(Struct):
    protected: bool


class _Repository(Struct):
    # GitHub leaves these out for a token that may not write.
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True

    def merge_methods(self) -> list[str]:
        offered = {
            "merge": self.allow_merge_commit,
            "squash": self.allow_squash_merge,
            "rebase": self.allow_rebase_merge,
        }
        return [method for method, is_allowed in offered.items() if is_allowed]


class GitHub:
    def __init__(self, address: Address, identity: str | GitHubApp) -> None:
        """`identity` is a token, or an App."""
        self._address, self._identity = address, identity
        self._owner, self._path = address.project.partition("/")[0], f"repos/{quote(address.project)}"

    @property
    def _api(self) -> Api:
        token = self._identity if isinstance(self._identity, str) else github_app.installation(self._identity).token
        return Api(self._address.api, token, github_app.HEADERS)

    def find(self, ref: str) -> list[Request]:
        pulls = self._api.pages(f"{self._path}/pulls", list[Pull], state="all", head=f"{self._owner}:{ref}")
        return [each for each in map(Pull.read, pulls) if each.head_branch == ref and each.is_same_repository]

    def open(self, ref: str, base: str, title: str, description: str) -> Request:
        body = {"head": ref, "base": base, "title": title, "body": description}
        return self._api.call("POST", f"{self._path}/pulls", Pull, body).read()

    def close(self, number: int) -> Request:
        return self._api.call("PATCH", f"{self._path}/pulls/{number}", Pull, {"state": "closed"}).read()

    def read(self, number: int) -> Request:
        return self._api.call("GET", f"{self._path}/pulls/{number}", Pull).read()

    def list_open(self, mark: str = "") -> Listing | None:
        changed = etags.read_if_changed(self._api, f"{self._path}/pulls", list[Pull], mark, state="open")
        if changed is None:
            return None
        pulls, mark = changed
        return Listing(list({pull.number: pull.read() for pull in pulls}.values()), mark)

    def set_status(self, commit: str, status: Status) -> None:
        if status.state == CheckState.SUCCESS and self._is_nearly_full(commit, status.context):
            said = "This commit has nearly all the statuses that GitHub takes, so a green could not be taken back"
            raise Refusal(f"{said}. Push a new commit.", 422, said)
        self._api.send("POST", f"{self._path}/statuses/{commit}", status_body(status))

    def _is_nearly_full(self, commit: str, context: str) -> bool:
        path = f"{self._path}/commits/{commit}/statuses"
        # Nearly every commit has fewer than that in all its contexts together, which one request shows.
        if not self._api.call("GET", f"{path}?per_page=1&page={_MOST_STATUSES}", list[_Status]):
            return False
        return sum(each.context == context for each in self._api.pages(path, list[_Status])) >= _MOST_STATUSES

    def comment(self, number: int, text: str, *, topic: str = "verdict", create: bool = True) -> None:
        path = f"{self._path}/issues/{number}/comments"
        found = comments.own(self._api.pages(path, list[comments.Comment]), self._account_id, topic)
        edit = "PATCH", f"{self._path}/issues/comments"
        comments.write(self._api, found, comments.marked(text, topic), new=path if create else None, edit=edit)

    @cached_property
    def _account_id(self) -> int:
        path = "user"
        if isinstance(self._identity, GitHubApp):  # an installation may not ask who it is
            path = f"users/{quote(github_app.installation(self._identity).account)}"
        return self._api.call("GET", path, comments.Account).id

    def checks(self, commit: str, *, without: Collection[str] = ()) -> Checks:
        found: list[tuple[str, CheckState | None]] = []
        for page in self._api.responses(f"{self._path}/commits/{commit}/status"):
            for status in self._api.read(page, _Statuses).statuses:
                found.append((status.context, _STATES.get(status.state, CheckState.FAILURE)))
        for page in self._api.responses(f"{self._path}/commits/{commit}/check-runs", filter="latest"):
            found += [(run.name, run.state) for run in self._api.read(page, _CheckRuns).check_runs]
        return Checks.of(found, without)

    def merge(self, number: int, commit: str) -> Request:
        request = self.read(number)
        require_head(request, commit)
        if request.state == State.MERGED:
            return request
        said = "the repository allows no method of merging"
        # A branch's rules may forbid a method that the repository allows.
        for method in self._api.call("GET", self._path, _Repository).merge_methods():
            try:
                self._api.send("PUT", f"{self._path}/pulls/{number}/merge", {"sha": commit, "merge_method": method})
            except Refusal as refusal:
                if refusal.status not in (405, 409):
                    raise
                said = refusal.said
                if refusal.status == 409:
                    break
            else:
                return require_merged(self.read(number))
        state = self._api.call("GET", f"{self._path}/pulls/{number}", _Mergeability).mergeable_state
        kind = Behind if state == "behind" else NotMerged
        raise kind(f"Pull request {number} was not merged: {said}.")

    def rights(self, base: str, head: str) -> Rights:
        def post(path: str, body: Body, permission: str) -> Answer:
            advice = f"Give the token or App the permission “{permission}: read and write”."
            return probe(partial(self._api.send, "POST", f"{self._path}/{path}", body), advice, allowed=[422])

        branch = self._api.call("GET", f"{self._path}/branches/{quote(base, safe='')}", _Branch)
        opening = post("pulls", {"head": base, "base": base, "title": "Test"}, "Pull requests")
        writing = post("git/refs", {"ref": f"refs/heads/{base}", "sha": NO_COMMIT}, "Contents")
        rules = Answer(Grant.UNKNOWN, f"{base} is protected, and only a real try shows what its rules allow.")
        updating = first_doubt(writing, rules if branch.protected else GRANTED)
        reading = "Give the token or App the permissions “Checks: read” and “Commit statuses: read”."
        return {
            Right.OPEN: opening,
            Right.SET_STATUS: post(f"statuses/{NO_COMMIT}", {"state": "pending"}, "Commit statuses"),
            Right.COMMENT: first_doubt(opening, probe(lambda: self._account_id, "Use a person's token, or an App.")),
            Right.READ_CHECKS: probe(partial(self.checks, head), reading),
            Right.MERGE: updating,
            Right.PUSH_DIRECTLY: updating,
        }


def read_webhook(headers: Mapping[str, str], body: bytes, secret: str) -> Webhook:
    webhooks.require_signature(headers.get("x-hub-signature-256", "").removeprefix("sha256="), body, secret)
    return webhooks.webhook(headers.get("x-github-delivery", ""), _EVENTS.get(headers.get("x-github-event", "")), body)
