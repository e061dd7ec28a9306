"""A real Gitea on loopback, with all its data in a temporary directory."""

import json
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from tests.support import wait_until

OWNER, VISITOR = "team", "visitor"
SETTINGS = """\
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = warn
"""


class Gitea:
    def __init__(self, url, tokens):
        self.url = url
        self.tokens = tokens

    def call_api(self, path, body=None, user=OWNER):
        headers = {"Authorization": f"token {self.tokens[user]}", "Content-Type": "application/json"}
        request = Request(f"{self.url}/api/v1{path}", body and json.dumps(body).encode(), headers)
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return json.load(response)

    def is_up(self):
        with suppress(OSError):
            return self.call_api("/version")

    def create_repository(self, name, *, private):
        """Create the repository `name`. Return its URL, including the owner's credentials."""
        self.call_api("/user/repos", {"name": name, "private": private, "default_branch": "main"})
        return f"{self.url}/{OWNER}/{name}.git".replace("//", f"//{OWNER}:{self.tokens[OWNER]}@")


@contextmanager
def start_gitea(program):
    # Not under pytest's temporary directory, which only its owner can access.
    with tempfile.TemporaryDirectory(prefix="gitea-") as name:
        home = Path(name)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (home / "app.ini").write_text(SETTINGS.format(port=port))
        env = {"HOME": name, "PATH": f"{program.parent}{os.pathsep}{os.defpath}"}
        options = {"cwd": home, "env": env}
        if os.geteuid() == 0:
            # Gitea refuses to run as root, and another user may be unable to reach the checkout.
            nobody = pwd.getpwnam("nobody")
            program = shutil.copy(program, home)
            for path in (home, home / "app.ini"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        command = [program, "--work-path", name, "--config", str(home / "app.ini")]

        def run_admin_command(*arguments):
            process = subprocess.run([*command, *arguments], capture_output=True, text=True, **options)
            assert process.returncode == 0, process.stdout + process.stderr
            return process.stdout

        def add_user(user):
            account = ("--username", user, "--email", f"{user}@example.com", "--random-password")
            run_admin_command("admin", "user", "create", *account, "--must-change-password=false")
            token = run_admin_command(
                "admin", "user", "generate-access-token", "--username", user, "--scopes", "all", "--raw"
            )
            return token.split()[-1]

        run_admin_command("migrate")
        gitea = Gitea(f"http://127.0.0.1:{port}", {user: add_user(user) for user in (OWNER, VISITOR)})
        with subprocess.Popen([*command, "web"], **options) as server:
            try:
                wait_until(gitea.is_up, 120)
                yield gitea
            finally:
                server.kill()
