"""Loopback stand-ins for the APIs of GitHub and GitLab. `test_descriptions.py` holds them to the published ones."""

import base64
import hashlib
import json
import re
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import jwt

from tests.support.remotes import GitServer

TOKEN = "forge-token-5up3r"
PROJECT = "team/platform"
OWN, STRANGER = {"id": 7, "name": "lockstep"}, {"id": 8, "name": "stranger"}
APP_ID = "4242"


class Endpoint:
    """Records each request. Answers come from `script` while that lasts, where None means the usual one."""

    def __init__(self):
        self.requests, self.answers, self.script = [], [], []
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                endpoint.requests.append((self.command, self.path, body))
                step = endpoint.script.pop(0) if endpoint.script else None
                usual = lambda: endpoint.answer(self.command, self.path, self.headers, body)  # noqa: E731
                status, answer, headers = step(usual) if callable(step) else step or usual()
                endpoint.answers.append((status, answer))
                content = b"" if status == 304 else json.dumps(answer).encode()
                self.send_response(status)
                for name, value in {
                    "Content-Type": "application/json",
                    "Content-Length": len(content),
                    **headers,
                }.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_PATCH = respond

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def answer(self, method, path, headers, body):
        return 200, {}, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


@dataclass
class Pull:
    number: int
    ref: str
    base: str
    title: str = ""
    description: str = ""
    state: str = "open"
    is_fork: bool = False
    commit: str | None = None
    obstacle: str = ""  # to merging: "checks", "behind" or "undecided"
    merged_as: str = ""
    comments: list = field(default_factory=list)


class Forge(Endpoint):
    """`routes` has a method, a path, the right that it takes and the name of what answers, on each line."""

    page_size = 2  # a server may give fewer than were asked for

    def __init__(self):
        super().__init__()
        self.pulls, self.withheld, self.is_protected = [], set(), False
        self.statuses = {}  # for each commit, the latest of each context
        self.tokens = {TOKEN: float("inf")}  # and when each expires
        self.api = self.url + self.prefix

    @property
    def settings(self):
        return {"delivery_mode": self.mode, "api_url": self.api, "api_project": PROJECT}

    def add(self, *fields, **options):
        self.pulls.append(Pull(len(self.pulls) + 1, *fields, **options))
        return self.pulls[-1]

    def add_comment(self, pull, text, by=STRANGER):
        pull.comments.append({"id": 100 * pull.number + len(pull.comments), "body": text, **self.author(by)})
        return pull.comments[-1]

    def accepts(self, token):
        return self.tokens.get(token, 0) > time.time()

    def answer(self, method, path, headers, body):
        url, token = urlsplit(path), headers.get("Authorization", "").removeprefix("Bearer ")
        for verb, template, right, name in map(str.split, self.routes.strip().splitlines()):
            pattern = self.prefix + template.replace("~", self.project).replace("*", "([^/]+)")
            if verb == method and (route := re.fullmatch(pattern, url.path)):
                if not (self.is_the_app(token) if right == "app" else self.accepts(token)):
                    return 401, {"message": self.unauthorised}, {}
                if right in self.withheld or (right == "person" and token != TOKEN):
                    return 403, {"message": self.forbidden}, {}
                try:
                    status, answer, *more = getattr(self, name)(Asked(url, body), *map(unquote, route.groups()))
                except LookupError:
                    break
                return self._conditional(status, answer, dict(*more), headers if method == "GET" else {})
        return 404, {"message": "Not Found"}, {}

    def beside_git(self, folder):
        """For `serve`: this API, and on the same host the git repositories in the folder, for the same tokens."""

        def answer(request):
            if request.path.startswith(self.prefix):
                body = json.loads(request.rfile.read(int(request.headers.get("Content-Length", 0))) or "null")
                status, said, headers = self.answer(request.command, request.path, request.headers, body)
                return status, headers, json.dumps(said).encode()
            login = base64.b64decode(request.headers.get("Authorization", "")[6:]).decode()
            token = login.removeprefix("x-access-token:")
            return GitServer(folder, token if self.accepts(token) else None)(request)

        return answer

    def _conditional(self, status, answer, headers, asked):
        etag = f'W/"{hashlib.sha256(json.dumps(answer).encode()).hexdigest()}"'
        return 304 if asked.get("If-None-Match") == etag else status, answer, headers | {"ETag": etag}

    def page(self, asked, items, wrap=list):
        page = int(asked.query.get("page", 1))
        size = min(self.page_size, int(asked.query.get("per_page", self.page_size)))
        start, end = (page - 1) * size, page * size
        link = {"Link": f'<{self.url}{asked.url.path}?{urlencode(asked.query | {"page": page + 1})}>; rel="next"'}
        return 200, wrap(items[start:end]), link if items[end:] else {}

    def pull(self, number):
        return {pull.number: pull for pull in self.pulls}[int(number)]

    def list_pulls(self, asked):
        return self.page(asked, [self.show(pull) for pull in reversed(self.pulls) if self.matches(pull, asked.query)])

    def read_pull(self, asked, number):
        return 200, self.show_in_full(self.pull(number))

    def change_pull(self, asked, number):
        if asked.body == self.closing and self.pull(number).state == "open":
            self.pull(number).state = "closed"
        return self.read_pull(asked, number)

    def open_pull(self, asked):
        ref, base, title, description = (asked.body.get(name, "") for name in self.fields)
        if any((pull.ref, pull.base, pull.state, pull.is_fork) == (ref, base, "open", False) for pull in self.pulls):
            return self.duplicate
        if ref == base or len(title) > 255 or len(description) > self.longest:
            return 422, {"message": "Validation Failed"}
        return 201, self.show_in_full(self.add(ref, base, title, description))

    def list_comments(self, asked, number):
        return self.page(asked, self.pull(number).comments)

    def post_comment(self, asked, number):
        return 201, self.add_comment(self.pull(number), asked.body["body"], OWN)

    def edit_comment(self, asked, *ids):
        comment = {each["id"]: each for pull in self.pulls for each in pull.comments}[int(ids[-1])]
        comment["body"] = asked.body["body"]
        return 200, comment

    def read_account(self, asked):
        return 200, self.account(OWN)


class Asked:
    def __init__(self, url, body):
        self.url, self.query, self.body = url, dict(parse_qsl(url.query)), body


class GitHub(Forge):
    mode, prefix, project, collection = "github", "/api/v3", "/repos/team/platform", "/repos/team/platform/pulls"
    fields, longest, closing = ("head", "base", "title", "body"), 65_536, {"state": "closed"}
    unauthorised, forbidden = "Bad credentials", "Resource not accessible by integration"
    duplicate = 422, {"message": "Validation Failed", "errors": [{"message": "A pull request already exists"}]}
    routes = """
        GET   ~                                  read     read_project
        GET   ~/branches/*                       read     read_branch
        POST  ~/git/refs                         merge    make_ref
        GET   ~/pulls                            read     list_pulls
        POST  ~/pulls                            pulls    open_pull
        GET   ~/pulls/*                          read     read_pull
        PATCH ~/pulls/*                          pulls    change_pull
        PUT   ~/pulls/*/merge                    merge    merge
        GET   ~/issues/*/comments                read     list_comments
        POST  ~/issues/*/comments                pulls    post_comment
        PATCH ~/issues/comments/*                pulls    edit_comment
        POST  ~/statuses/*                       statuses set_status
        GET   ~/commits/*/status                 checks   list_statuses
        GET   ~/commits/*/statuses               statuses list_history
        GET   ~/commits/*/check-runs             checks   list_check_runs
        GET   /user                              person   read_account
        GET   /users/lockstep%5Bbot%5D           read     read_account
        GET   ~/installation                     app      read_installation
        POST  /app/installations/55/access_tokens app     make_token
    """

    def __init__(self):
        super().__init__()
        self.check_runs, self.methods, self.app_public_key = {}, ["merge", "squash", "rebase"], None
        self.history = {}  # for each commit, every status that it was given

    def account(self, who):
        return {"id": who["id"], "login": who["name"]}

    def author(self, who):
        return {"user": self.account(who)}

    def matches(self, pull, query):
        state = "open" if pull.state == "open" else "closed"
        # The filter names an owner, who may have a fork too.
        return query.get("state", "open") in ("all", state) and query.get("head") in (None, f"team:{pull.ref}")

    def show(self, pull):
        return {
            "id": 9000 + pull.number,
            "number": pull.number,
            "html_url": f"{self.url}/{PROJECT}/pull/{pull.number}",
            "title": pull.title,
            "state": "open" if pull.state == "open" else "closed",
            "draft": False,
            "merged_at": "2026-01-26T19:01:12Z" if pull.state == "merged" else None,
            "head": {"ref": pull.ref, "sha": pull.commit or "", "repo": {"id": 2 if pull.is_fork else 1}},
            "base": {"ref": pull.base, "repo": {"id": 1}},
            **self.author(STRANGER),
        }

    def show_in_full(self, pull):
        state = {"": "clean", "checks": "blocked", "behind": "behind", "undecided": "unknown"}[pull.obstacle]
        return self.show(pull) | {"mergeable_state": state, "merged_by": self.account(OWN) if pull.merged_as else None}

    def read_account(self, asked):
        return 200, self.account(OWN) | {"user_view_type": "public"}

    def read_project(self, asked):
        return 200, {"allow_merge_commit": True, "allow_squash_merge": True, "allow_rebase_merge": True}

    def read_branch(self, asked, name):
        return 200, {"name": name, "protected": self.is_protected}

    def make_ref(self, asked):
        return 422, {"message": "Object does not exist"}

    def merge(self, asked, number):
        pull, method = self.pull(number), asked.body["merge_method"]
        if asked.body.get("sha", pull.commit) != pull.commit:
            return 409, {"message": "Head branch was modified. Review and try the merge again."}
        if pull.obstacle or pull.state != "open" or method not in self.methods:
            return 405, {"message": "Pull Request is not mergeable"}
        pull.state, pull.merged_as = "merged", method
        return 200, {"sha": "e" * 40, "merged": True, "message": "Pull Request successfully merged"}

    def set_status(self, asked, commit):
        if not commit.strip("0") or len(asked.body.get("description", "")) > 140:
            return 422, {"message": "Validation Failed"}
        self.statuses.setdefault(commit, {})[asked.body["context"]] = asked.body
        self.history.setdefault(commit, []).append(asked.body)
        return 201, asked.body

    def add_check(self, commit, name, state):
        """As a pipeline does. `state` is one of Lockstep's."""
        ended = {"status": "completed", "conclusion": state}
        running = {"status": "in_progress", "conclusion": None}
        self.check_runs.setdefault(commit, {})[name] = {"name": name, **(running if state == "pending" else ended)}

    def list_statuses(self, asked, commit):
        return self.page(asked, list(self.statuses.get(commit, {}).values()), lambda items: {"statuses": items})

    def list_history(self, asked, commit):
        return self.page(asked, self.history.get(commit, [])[::-1])

    def list_check_runs(self, asked, commit):
        return self.page(asked, list(self.check_runs.get(commit, {}).values()), lambda items: {"check_runs": items})

    def is_the_app(self, token):
        try:
            claims = jwt.decode(token, self.app_public_key, ["RS256"], {"verify_exp": False, "verify_iat": False})
        except jwt.PyJWTError:
            return False
        return claims["iss"] == APP_ID and claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600

    def read_installation(self, asked):
        return 200, {"id": 55, "app_slug": "lockstep"}

    def make_token(self, asked):
        token, expiry = f"ghs_hourly{len(self.tokens)}", time.time() + 3600
        self.tokens[token] = expiry
        return 201, {"token": token, "expires_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expiry))}


class GitLab(Forge):
    mode, prefix, project = "gitlab", "/api/v4", "/projects/team%2Fplatform"
    fields, longest = ("source_branch", "target_branch", "title", "description"), 1_048_576
    closing, unauthorised, forbidden = {"state_event": "close"}, "401 Unauthorized", "403 Forbidden"
    duplicate = 409, {"message": ["Another open merge request already exists for this source branch"]}
    routes = """
        GET  ~                               read     read_project
        GET  ~/repository/branches/*         read     read_branch
        GET  ~/merge_requests                read     list_pulls
        POST ~/merge_requests                pulls    open_pull
        GET  ~/merge_requests/*              read     read_pull
        PUT  ~/merge_requests/*              pulls    change_pull
        PUT  ~/merge_requests/*/merge        merge    merge
        GET  ~/merge_requests/*/notes        read     list_comments
        POST ~/merge_requests/*/notes        pulls    post_comment
        PUT  ~/merge_requests/*/notes/*      pulls    edit_comment
        POST ~/statuses/*                    statuses set_status
        GET  ~/repository/commits/*/statuses checks   list_statuses
        GET  /user                           person   read_account
    """
    squash_option = "default_off"

    def account(self, who):
        return {"id": who["id"], "username": who["name"]}

    def author(self, who):
        return {"author": self.account(who)}

    def matches(self, pull, query):
        is_in_state = query.get("state", "all") in ("all", self.show(pull)["state"])
        return is_in_state and query.get("source_branch", pull.ref) == pull.ref

    def show(self, pull):
        statuses = {"": "mergeable", "checks": "ci_must_pass", "behind": "need_rebase", "undecided": "checking"}
        return {
            "id": 9000 + pull.number,
            "iid": pull.number,
            "web_url": f"{self.url}/{PROJECT}/-/merge_requests/{pull.number}",
            "title": pull.title,
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": False,
            "sha": pull.commit,
            "source_branch": pull.ref,
            "target_branch": pull.base,
            "source_project_id": 2 if pull.is_fork else 1,
            "target_project_id": 1,
            "detailed_merge_status": statuses[pull.obstacle],
            "merge_user": self.account(OWN) if pull.merged_as else None,
            **self.author(STRANGER),
        }

    show_in_full = show

    def read_project(self, asked):
        return 200, {"squash_option": self.squash_option}

    def read_branch(self, asked, name):
        is_open = not self.is_protected
        return 200, {"name": name, "protected": not is_open, "can_push": is_open, "developers_can_merge": False}

    def merge(self, asked, number):
        pull = self.pull(number)
        if pull.obstacle or pull.state != "open":
            return 405, {"message": "405 Method Not Allowed"}
        if asked.body.get("sha", pull.commit) != pull.commit:
            return 409, {"message": "SHA does not match HEAD of source branch"}
        if self.squash_option == "always" and not asked.body.get("squash"):
            return 422, {"message": "Branch cannot be merged"}
        pull.state, pull.merged_as = "merged", "squash" if asked.body.get("squash") else "merge"
        return 200, self.show(pull)

    def set_status(self, asked, commit):
        if not commit.strip("0"):
            return 404, {"message": "404 Commit Not Found"}
        known, body = self.statuses.setdefault(commit, {}), dict(asked.body)
        body["status"] = body.pop("state")
        if body["status"] == known.get(body["name"], {}).get("status") == "pending":
            return 400, {"message": "Cannot transition status via :enqueue from :pending"}
        known[body["name"]] = body | {"allow_failure": False}
        return 201, known[body["name"]]

    def add_check(self, commit, name, state):
        status = {"pending": "running", "failure": "failed"}.get(state, state)
        self.statuses.setdefault(commit, {})[name] = {"name": name, "status": status, "allow_failure": False}

    def list_statuses(self, asked, commit):
        return self.page(asked, list(self.statuses.get(commit, {}).values()))
