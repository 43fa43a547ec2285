"""GitLab, where a pull request is a merge request."""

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
    NotReady,
    Request,
    State,
    Status,
    commit_id,
    require_head,
    require_merged,
    web_link,
)
from campaigns.delivery.forges.rights import (
    GRANTED,
    NO_COMMIT,
    Answer,
    Grant,
    Rights,
    by_rule,
    first_doubt,
    probe,
)
from campaigns.delivery.forges.webhooks import Webhook, WebhookKind
from campaigns.models.forge_address import Address
from campaigns.models.rights import Right
from runners.errors import Busy, RunnerError, TransientError
from runners.forge_api import Api, Body, Refusal

_BRANCH_LAG = 30  # seconds between three tries; GitLab has been reported not to see a new branch for about 40
_UNDECIDED = ("approvals_syncing", "checking", "preparing", "unchecked")
_STATE_NAMES = {CheckState.PENDING: "pending", CheckState.SUCCESS: "success", CheckState.FAILURE: "failed"}
_EVENTS = {
    "Push Hook": WebhookKind.PUSH,
    "Tag Push Hook": WebhookKind.PUSH,
    "Merge Request Hook": WebhookKind.PULL_REQUEST,
    "Pipeline Hook": WebhookKind.CHECK,
}


class _Author(Struct):
    username: str


class _MergeRequest(Struct):
    iid: int
    web_url: str
    state: str
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    title: str = ""
    author: _Author | None = None
    sha: str | None = None
    draft: bool = False
    merge_user: _Author | None = None
    detailed_merge_status: str = ""

    def read(self) -> Request:
        return Request(
            number=self.iid,
            url=web_link(self.web_url),
            # `locked` lasts while it is being merged.
            state={"merged": State.MERGED, "closed": State.CLOSED}.get(self.state, State.OPEN),
            title=self.title.replace("\0", ""),
            author=self.author.username if self.author else "",
            base_branch=self.target_branch,
            head_branch=self.source_branch,
            head_commit=commit_id(self.sha),
            is_same_repository=self.source_project_id == self.target_project_id,
            fetch_ref=f"refs/merge-requests/{self.iid}/head",
            is_draft=self.draft,
            merged_by=self.merge_user.username if self.merge_user and self.state == "merged" else "",
        )


class _Status(Struct):
    name: str
    status: str
    allow_failure: bool = False

    @property
    def state(self) -> CheckState | None:
        if self.status in ("failed", "canceled"):
            return None if self.allow_failure else CheckState.FAILURE
        if self.status == "skipped" or (self.status == "manual" and self.allow_failure):
            return None
        return CheckState.SUCCESS if self.status == "success" else CheckState.PENDING


class _Branch(Struct):
    can_push: bool = False
    developers_can_merge: bool = False


class _Project(Struct):
    squash_option: str = "default_off"


class GitLab:
    def __init__(self, address: Address, token: str) -> None:
        self._api = Api(address.api, token, {})
        self._project = f"projects/{quote(address.project, safe='')}"
        self._path = f"{self._project}/merge_requests"

    def find(self, ref: str) -> list[Request]:
        found = self._api.pages(self._path, list[_MergeRequest], state="all", source_branch=ref)
        return [each for each in map(_MergeRequest.read, found) if each.head_branch == ref and each.is_same_repository]

    def open(self, ref: str, base: str, title: str, description: str) -> Request:
        body = {"source_branch": ref, "target_branch": base, "title": title, "description": description}
        try:
            return self._api.call("POST", self._path, _MergeRequest, body).read()
        except Refusal as refusal:
            if refusal.status == 400 and "source_branch" in refusal.said and "does not exist" in refusal.said:
                raise Busy(f"GitLab does not see the branch {ref} yet, though it took the push.", _BRANCH_LAG) from None
            raise

    def close(self, number: int) -> Request:
        return self._api.call("PUT", f"{self._path}/{number}", _MergeRequest, {"state_event": "close"}).read()

    def read(self, number: int) -> Request:
        return self._api.call("GET", f"{self._path}/{number}", _MergeRequest).read()

    def list_open(self, mark: str = "") -> Listing | None:
        changed = etags.read_if_changed(self._api, self._path, list[_MergeRequest], mark, state="opened")
        if changed is None:
            return None
        found, mark = changed
        return Listing(list({each.iid: each.read() for each in found}.values()), mark)

    def set_status(self, commit: str, status: Status) -> None:
        body = {"name": status.context, "state": _STATE_NAMES[status.state], "description": status.short_description}
        if status.link:
            body["target_url"] = status.link
        try:
            self._api.send("POST", f"{self._project}/statuses/{commit}", body)
        except Refusal as refusal:
            if refusal.status == 409:
                raise TransientError(f"GitLab is busy with another status of {commit[:12]}.") from None
            if "Cannot transition status via :enqueue from :pending" not in refusal.said:  # it is pending already
                raise

    def comment(self, number: int, text: str, *, topic: str = "verdict", create: bool = True) -> None:
        path = f"{self._path}/{number}/notes"
        found = comments.own(self._api.pages(path, list[comments.Comment], sort="asc"), self._account_id, topic)
        comments.write(self._api, found, comments.marked(text, topic), new=path if create else None, edit=("PUT", path))

    @cached_property
    def _account_id(self) -> int:
        return self._api.call("GET", "user", comments.Account).id

    def checks(self, commit: str, *, without: Collection[str] = ()) -> Checks:
        found = self._api.pages(f"{self._project}/repository/commits/{commit}/statuses", list[_Status])
        return Checks.of(((each.name, each.state) for each in found), without)

    def merge(self, number: int, commit: str) -> Request:
        request = self.read(number)
        require_head(request, commit)
        if request.state == State.MERGED:
            return request
        squash = self._api.call("GET", self._project, _Project).squash_option in ("always", "default_on")
        try:
            merged = self._api.call(
                "PUT", f"{self._path}/{number}/merge", _MergeRequest, {"sha": commit, "squash": squash}
            )
        except Refusal as refusal:
            # Here 401 means that the account may not merge into this branch.
            if refusal.status in (401, 405, 406, 409, 422):
                raise self._why_not_merged(number, refusal) from None
            raise
        return require_merged(merged.read())

    def _why_not_merged(self, number: int, refusal: Refusal) -> RunnerError:
        """The refusal itself says no more than "Method Not Allowed"."""
        status = self._api.call("GET", f"{self._path}/{number}", _MergeRequest).detailed_merge_status
        reason = refusal.said if status in ("", "mergeable") else status.replace("_", " ")
        message = f"Merge request {number} was not merged: {reason}."
        if status in _UNDECIDED:
            return NotReady(message)
        return Behind(message) if status == "need_rebase" else NotMerged(message)

    def rights(self, base: str, head: str) -> Rights:
        advice = "Give the token the scope api, and the role Developer or higher."

        def post(path: str, body: Body, *allowed: int) -> Answer:
            return probe(partial(self._api.send, "POST", f"{self._project}/{path}", body), advice, allowed=allowed)

        branch = self._api.call("GET", f"{self._project}/repository/branches/{quote(base, safe='')}", _Branch)
        opening = post("merge_requests", {"source_branch": base, "target_branch": base, "title": "Test"}, 400, 409, 422)
        comment = post("merge_requests/0/notes", {"body": "Test"}, 404)
        rules = Answer(Grant.UNKNOWN, f"{base} is protected. See that “Allowed to merge” names the token's role.")
        return {
            Right.OPEN: opening,
            Right.SET_STATUS: post(f"statuses/{NO_COMMIT}", {"state": "pending"}, 404),
            Right.COMMENT: first_doubt(comment, probe(lambda: self._account_id, advice)),
            Right.READ_CHECKS: probe(partial(self.checks, head), advice),
            Right.MERGE: first_doubt(opening, GRANTED if branch.can_push or branch.developers_can_merge else rules),
            Right.PUSH_DIRECTLY: by_rule(branch.can_push, f"Let the token's role push to {base}."),
        }


def read_webhook(headers: Mapping[str, str], body: bytes, secret: str) -> Webhook:
    webhooks.require_equal(headers.get("x-gitlab-token", ""), secret)
    delivery_id = headers.get("idempotency-key") or headers.get("x-gitlab-event-uuid", "")
    return webhooks.webhook(delivery_id, _EVENTS.get(headers.get("x-gitlab-event", "")), body)
