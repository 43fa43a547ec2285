"""A forge in memory, over the estate's git. It protects nothing, and notes each merge that was not due."""

import subprocess
from dataclasses import replace

from campaigns.delivery.forges import Checks, NotMerged, Request, State
from campaigns.models import Event
from campaigns.models.pull_request import STATUS_CONTEXT
from tests.support.estate import SHARED


class Forge:
    def __init__(self, estate):
        self.it = estate
        self.requests, self.statuses, self.pipelines = {}, {}, {}
        self.faults = []  # a worker would swallow an assertion

    def _git(self, *argv):
        return self.it.box.git(*argv, cwd=self.it.bare)

    def opened(self):
        return [self.read(number) for number, each in self.requests.items() if each.state == State.OPEN]

    def find(self, ref):
        return [self.read(number) for number, each in self.requests.items() if each.head_branch == ref]

    def read(self, number):
        request = self.requests[number]
        return replace(request, head_commit=self._git("rev-parse", request.head_branch))

    def open(self, ref, base, title, description):
        number = len(self.requests) + 1
        names = {"base_branch": base, "head_branch": ref, "head_commit": "", "fetch_ref": ref}
        self.requests[number] = Request(
            number, "", State.OPEN, title, "lockstep", is_same_repository=True, is_draft=False, **names
        )
        return self.read(number)

    def close(self, number, state=State.CLOSED):
        self.requests[number] = replace(self.requests[number], state=state)
        return self.read(number)

    def set_status(self, commit, status):
        assert status.context == STATUS_CONTEXT
        self.statuses[commit] = status.state

    def checks(self, commit, *, without=()):
        return Checks.of([("ci", self.pipelines[commit])] if commit in self.pipelines else [], without)

    def merge(self, number, commit):
        try:
            tree = self._git("merge-tree", "--write-tree", "main", commit)
        except (subprocess.CalledProcessError, AssertionError):
            raise NotMerged("It has a conflict.") from None
        squashed = self._git("commit-tree", tree, "-p", "main", "-m", "Merge")
        self.faults += self._objections(self.read(number), commit, squashed)
        self._git("update-ref", "refs/heads/main", squashed)
        return self.close(number, State.MERGED)

    def _objections(self, request, commit, result):
        if request.head_commit != commit or not self.is_wanted(commit):
            yield f"{request.head_branch} is not what a standing promotion delivered."
        if (self.pipelines.get(commit), self.statuses.get(commit)) != ("success", "success"):
            yield f"{request.head_branch} is not green."
        before, after = self.it.pins(), self.it.pins(result)
        for name in (name for name in after if after[name] != before.get(name)):
            is_sharing = "../../shared" in self._git("show", f"{result}:envs/{name}/main.tf")
            read = [f"envs/{name}", *([SHARED] if is_sharing else [])]
            if self._git("diff", "--name-only", commit, result, "--", *read):
                yield f"{request.head_branch} leaves {name} with files that were not tested."

    def is_wanted(self, commit):
        sent = Event.objects.filter(kind="delivery.sent", data__commit=commit).first()
        return sent and not Event.objects.filter(kind="delivery.withdrawn", subject_id=sent.subject_id).exists()
