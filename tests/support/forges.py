"""Loopback stand-ins for the pull request APIs of GitHub and GitLab, after their published descriptions."""

import json
import re
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "forge-token-5up3r"
PROJECT = "team/platform"


class Endpoint:
    """Records each request. Answers come from `script` while that lasts, where None means the usual one."""

    def __init__(self):
        self.requests, self.script = [], []
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                endpoint.requests.append((self.command, self.path, body))
                step = endpoint.script.pop(0) if endpoint.script else None
                usual = lambda: endpoint.answer(self.command, self.path, self.headers, body)  # noqa: E731
                status, answer, headers = step(usual) if callable(step) else step or usual()
                content = json.dumps(answer).encode()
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


class Forge(Endpoint):
    page_size = 2  # a server may give fewer than were asked for

    def __init__(self):
        super().__init__()
        self.pulls = []
        self.api = self.url + self.prefix

    @property
    def settings(self):
        return {"delivery_mode": self.mode, "api_url": self.api, "api_project": PROJECT}

    def add(self, *fields, **options):
        self.pulls.append(Pull(len(self.pulls) + 1, *fields, **options))
        return self.pulls[-1]

    def answer(self, method, path, headers, body):
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": self.unauthorised}, {}
        url = urlsplit(path)
        route = re.fullmatch(re.escape(self.prefix + self.collection) + r"(?:/(\d+))?", url.path)
        if route and route[1] and method == self.update_method:
            pull = self.pulls[int(route[1]) - 1]
            if body == self.closing and pull.state == "open":
                pull.state = "closed"
            return 200, self.show(pull), {}
        if route and not route[1] and method == "GET":
            return self._page(url.path, dict(parse_qsl(url.query)))
        if route and not route[1] and method == "POST":
            return self._create(*(body[name] for name in self.fields))
        return 404, {"message": "Not Found"}, {}

    def _page(self, path, query):
        found = [pull for pull in reversed(self.pulls) if self.matches(pull, query)]
        page = int(query.get("page", 1))
        start, end = (page - 1) * self.page_size, page * self.page_size
        link = {"Link": f'<{self.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'}
        return 200, [self.show(pull) for pull in found[start:end]], link if found[end:] else {}

    def _create(self, ref, base, title, description):
        if any((pull.ref, pull.base, pull.state, pull.is_fork) == (ref, base, "open", False) for pull in self.pulls):
            return self.duplicate
        if len(title) > 255 or len(description) > self.longest:
            return 422, {"message": "Validation Failed", "errors": [{"message": "too long"}]}, {}
        return 201, self.show(self.add(ref, base, title, description)), {}


class GitHub(Forge):
    mode, prefix, collection = "github", "/api/v3", "/repos/team/platform/pulls"
    fields, longest = ("head", "base", "title", "body"), 65_536
    update_method, closing, unauthorised = "PATCH", {"state": "closed"}, "Bad credentials"
    duplicate = 422, {"message": "Validation Failed", "errors": [{"message": "A pull request already exists"}]}, {}

    def matches(self, pull, query):
        state = "open" if pull.state == "open" else "closed"
        # The filter names an owner, who may have a fork too.
        return query.get("state", "open") in ("all", state) and query.get("head") in (None, f"team:{pull.ref}")

    def show(self, pull):
        return {
            "id": 9000 + pull.number,
            "number": pull.number,
            "html_url": f"{self.url}/{PROJECT}/pull/{pull.number}",
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": "2026-01-26T19:01:12Z" if pull.state == "merged" else None,
            "head": {"ref": pull.ref, "repo": {"id": 2 if pull.is_fork else 1}},
            "base": {"ref": pull.base, "repo": {"id": 1}},
        }


class GitLab(Forge):
    mode, prefix, collection = "gitlab", "/api/v4", "/projects/team%2Fplatform/merge_requests"
    fields, longest = ("source_branch", "target_branch", "title", "description"), 1_048_576
    update_method, closing, unauthorised = "PUT", {"state_event": "close"}, "401 Unauthorized"
    duplicate = 409, {"message": ["Another open merge request already exists for this source branch"]}, {}

    def matches(self, pull, query):
        is_in_state = query.get("state", "all") in ("all", self.show(pull)["state"])
        return is_in_state and query.get("source_branch", pull.ref) == pull.ref

    def show(self, pull):
        return {
            "id": 9000 + pull.number,
            "iid": pull.number,
            "web_url": f"{self.url}/{PROJECT}/-/merge_requests/{pull.number}",
            "state": "opened" if pull.state == "open" else pull.state,
            "source_branch": pull.ref,
            "target_branch": pull.base,
            "source_project_id": 2 if pull.is_fork else 1,
            "target_project_id": 1,
        }
