"""Gitea, and Forgejo, which keeps its API."""

import hashlib
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cached_property, partial
from itertools import islice
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from campaigns.delivery.forges import comments, webhooks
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
    require_head,
    require_merged,
)
from campaigns.delivery.forges.pulls import Pull, status_body
from campaigns.delivery.forges.rights import (
    NO_COMMIT,
    Answer,
    Rights,
    by_rule,
    first_doubt,
    probe,
)
from campaigns.delivery.forges.webhooks import Webhook, WebhookKind
from campaigns.models.forge_address import Address
from campaigns.models.rights import Right
from runners.forge_api import Api, Body, Refusal

_STATES = {"success": CheckState.SUCCESS, "skipped": None, "pending": CheckState.PENDING}
_EVENTS = {"push": WebhookKind.PUSH, "pull_request": WebhookKind.PULL_REQUEST, "status": WebhookKind.CHECK}
_BEHIND = re.compile("head branch is behind", re.IGNORECASE)
_MOST_SEARCHED = 500
_SETTLED = 2  # seconds; Gitea's times are whole ones, so a second change in the same one would not show
_LONGEST_TRUST = 600  # seconds for which a mark counts


class _Status(Struct):
    id: int
    context: str
    status: str


class _Commit(Struct):
    sha: str


class _Ancestry(Struct):
    base: _Commit
    merge_base: str


class _Branch(Struct):
    user_can_push: bool = False
    user_can_merge: bool = False


class _Repository(Struct):
    default_merge_style: str = "merge"
    allow_merge_commits: bool = False
    allow_squash_merge: bool = False
    allow_rebase: bool = False
    allow_rebase_explicit: bool = False
    allow_fast_forward_only_merge: bool = False

    def merge_method(self) -> str:
        offered = {
            "merge": self.allow_merge_commits,
            "squash": self.allow_squash_merge,
            "rebase": self.allow_rebase,
            "rebase-merge": self.allow_rebase_explicit,
            "fast-forward-only": self.allow_fast_forward_only_merge,
        }
        for method in self.default_merge_style, *offered:
            if offered.get(method):
                return method
        raise NotMerged("The repository allows no method of merging.")


class Gitea:
    def __init__(self, address: Address, token: str) -> None:
        self._api = Api(address.api, token, {}, page_size="limit")
        self._path = f"repos/{quote(address.project)}"

    def find(self, ref: str) -> list[Request]:
        # Gitea cannot filter by branch, and a repository may have had many thousands. The newest come first.
        pulls = list(islice(self._api.pages(f"{self._path}/pulls", list[Pull], state="all"), _MOST_SEARCHED))
        if len(pulls) == _MOST_SEARCHED:
            pulls += self._api.pages(f"{self._path}/pulls", list[Pull], state="open")
        found = {pull.number: _request(pull) for pull in pulls}.values()
        return [each for each in found if each.head_branch == ref and each.is_same_repository]

    def open(self, ref: str, base: str, title: str, description: str) -> Request:
        body = {"head": ref, "base": base, "title": title, "body": description}
        return _request(self._api.call("POST", f"{self._path}/pulls", Pull, body))

    def close(self, number: int) -> Request:
        return _request(self._api.call("PATCH", f"{self._path}/pulls/{number}", Pull, {"state": "closed"}))

    def read(self, number: int) -> Request:
        return _request(self._api.call("GET", f"{self._path}/pulls/{number}", Pull))

    def list_open(self, mark: str = "") -> Listing | None:
        present = self._mark()
        if present and present == mark:
            return None
        pulls = self._api.pages(f"{self._path}/pulls", list[Pull], state="open")
        return Listing(list({pull.number: _request(pull) for pull in pulls}.values()), present)

    def _mark(self) -> str:
        """Gitea has no ETag for this list. The request that changed last, and their number, stand in for one."""
        response = self._api.send("GET", f"{self._path}/pulls?state=open&sort=recentupdate&limit=1")
        latest = self._api.read(response, list[Pull])
        with suppress(KeyError, ValueError):
            now = parsedate_to_datetime(response.headers["date"]).timestamp()
            if all(now - datetime.fromisoformat(pull.updated_at or "").timestamp() >= _SETTLED for pull in latest):
                seen = [self._path, latest, response.headers["x-total-count"], now // _LONGEST_TRUST]
                return hashlib.sha256(msgspec.json.encode(seen)).hexdigest()
        return ""

    def set_status(self, commit: str, status: Status) -> None:
        self._api.send("POST", f"{self._path}/statuses/{commit}", status_body(status))

    def comment(self, number: int, text: str, *, topic: str = "verdict", create: bool = True) -> None:
        path = f"{self._path}/issues/{number}/comments"
        found = comments.own(self._api.pages(path, list[comments.Comment]), self._account_id, topic)
        edit = "PATCH", f"{self._path}/issues/comments"
        comments.write(self._api, found, comments.marked(text, topic), new=path if create else None, edit=edit)

    @cached_property
    def _account_id(self) -> int:
        return self._api.call("GET", "user", comments.Account).id

    def checks(self, commit: str, *, without: Collection[str] = ()) -> Checks:
        # The default order is by whole seconds, in which paging could pass over a status.
        found = self._api.pages(f"{self._path}/statuses/{commit}", list[_Status], sort="highestindex")
        history = sorted(found, key=lambda each: each.id)
        latest = {each.context: _STATES.get(each.status, CheckState.FAILURE) for each in history}
        return Checks.of(latest.items(), without)

    def merge(self, number: int, commit: str) -> Request:
        request = self.read(number)
        require_head(request, commit)
        if request.state == State.MERGED:
            return request
        method = self._api.call("GET", self._path, _Repository).merge_method()
        if method == "fast-forward-only":  # where that is impossible, Gitea answers with a bare 500
            ancestry = self._api.call("GET", f"{self._path}/pulls/{number}", _Ancestry)
            if ancestry.merge_base != ancestry.base.sha:
                raise Behind(f"Pull request {number} was not merged: it is behind, and only a fast-forward is allowed.")
        try:
            self._api.send("POST", f"{self._path}/pulls/{number}/merge", {"Do": method, "head_commit_id": commit})
        except Refusal as refusal:
            if "try again later" in refusal.said:
                raise NotReady(f"Pull request {number} has a conflict, or is still being checked.") from None
            if refusal.status in (405, 409):
                kind = Behind if _BEHIND.search(refusal.said) else NotMerged
                raise kind(f"Pull request {number} was not merged: {refusal.said}.") from None
            raise
        return require_merged(self.read(number))

    def rights(self, base: str, head: str) -> Rights:
        def post(path: str, body: Body, advice: str) -> Answer:
            return probe(partial(self._api.send, "POST", f"{self._path}/{path}", body), advice, allowed=[422])

        branch = self._api.call("GET", f"{self._path}/branches/{quote(base)}", _Branch)
        writing = "Give the token the scope write:repository, and its account the right to write."
        opening = post("pulls", {"head": base, "base": base, "title": "Test"}, writing)
        # Gitea looks at a status only once it has accepted its sender, and this one cannot be read.
        status = post(f"statuses/{NO_COMMIT}", {"state": []}, writing)
        comment = post("issues/0/comments", {}, "Give the token the scope write:issue.")
        account = probe(lambda: self._account_id, "Give the token the scope read:user.")
        protected = f"Allow the token's account in the rule that protects {base}, with the right to write."
        return {
            Right.OPEN: opening,
            Right.SET_STATUS: status,
            Right.COMMENT: first_doubt(comment, account),
            Right.READ_CHECKS: probe(partial(self.checks, head), writing),
            Right.MERGE: first_doubt(status, by_rule(branch.user_can_merge, protected)),
            Right.PUSH_DIRECTLY: by_rule(branch.user_can_push, protected),
        }


def _request(pull: Pull) -> Request:
    # Once the branch is deleted, `ref` is the pull request's own and only `label` names the branch.
    branch = pull.head.label
    if not branch:  # pushed to refs/for/, which needs no right to write
        pull = replace(pull, head=replace(pull.head, repo=None))
    return pull.read(branch)


def read_webhook(headers: Mapping[str, str], body: bytes, secret: str) -> Webhook:
    def header(name: str) -> str:
        return headers.get(f"x-gitea-{name}") or headers.get(f"x-forgejo-{name}", "")

    webhooks.require_signature(header("signature"), body, secret)
    return webhooks.webhook(header("delivery"), _EVENTS.get(header("event")), body)
