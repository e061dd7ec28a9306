"""The comment APIs of GitHub and GitLab, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "made-up-token"
GITHUB_ISSUES = "/repos/team/app/issues"
GITLAB_NOTES = ("/projects/42/merge_requests/7/notes", "/projects/team%2Fapp/merge_requests/7/notes")


class MockForge(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.login = "github-actions[bot]"
        self.comments, self.calls = [], []
        self.intercept = None
        """If set, it is called with the handler and responds instead of the mock API."""
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()

    def add_comment(self, login, body):
        self.comments.append({"id": len(self.comments) + 1, "login": login, "body": body})
        return self.comments[-1]

    def list_bodies(self):
        return [comment["body"] for comment in self.comments]

    def build_github_env(self):
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "team/app",
            "GITHUB_REF": "refs/pull/7/merge",
        }

    def build_gitlab_env(self):
        return {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": self.url,
            "CI_MERGE_REQUEST_PROJECT_ID": "42",
            "CI_MERGE_REQUEST_IID": "7",
        }


class Handler(BaseHTTPRequestHandler):
    def handle_call(self):
        forge, url = self.server, urlsplit(self.path)
        forge.calls.append((self.command, url.path))
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}").get("body")
        directory, _, last = url.path.rpartition("/")
        is_thread = url.path in (f"{GITHUB_ISSUES}/7/comments", *GITLAB_NOTES)
        edits = [("PATCH", f"{GITHUB_ISSUES}/comments"), *(("PUT", notes) for notes in GITLAB_NOTES)]
        if forge.intercept:
            forge.intercept(self)
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.send_json(401, {"message": "Bad credentials"})
        elif url.path == "/user" and forge.login.endswith("[bot]"):
            self.send_json(403, {"message": "Resource not accessible by integration"})
        elif url.path == "/user":
            self.send_json(200, {"username": forge.login})
        elif is_thread and self.command == "GET":
            size, page = (int(parse_qs(url.query)[key][0]) for key in ("per_page", "page"))
            more = {"Link": f'<{forge.url}/elsewhere>; rel="next"'} if forge.comments[size * page :] else {}
            self.send_json(
                200, list(map(self.serialize_comment, forge.comments[size * (page - 1) : size * page])), more
            )
        elif is_thread and self.command == "POST":
            self.send_json(201, self.serialize_comment(forge.add_comment(forge.login, body)))
        elif (self.command, directory) in edits:
            # As for a maintainer's token, which may edit anyone's comment.
            forge.comments[int(last) - 1]["body"] = body
            self.send_json(200, self.serialize_comment(forge.comments[int(last) - 1]))
        else:
            self.send_json(404, {"message": "Not Found"})

    do_GET = do_POST = do_PUT = do_PATCH = handle_call

    def serialize_comment(self, comment):
        account, name = ("author", "username") if self.path.startswith("/projects/") else ("user", "login")
        return {"id": comment["id"], "body": comment["body"], account: comment["login"] and {name: comment["login"]}}

    def send_json(self, status, value, headers=None):
        self.send_response(status)
        for name, text in (headers or {}).items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        return
