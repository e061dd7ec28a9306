import json
import os
import signal

import httpx
import pytest


class Server:
    """A real `charter serve`, and a client for each of its repositories."""

    def __init__(self, repo, *options, env=None):
        self.process = repo.spawn_cli("serve", "--port", "0", "--json", *options, env={**os.environ, **(env or {})})
        self.announcement = json.loads(self.process.stdout.readline())
        self.url = self.announcement["url"]
        self.tokens = [repository["token"] for repository in self.announcement["repositories"]]

    def create_client(self, token=None):
        headers = {"authorization": f"Bearer {token or self.tokens[0]}"}
        return httpx.Client(base_url=f"{self.url}/api", headers=headers, timeout=60, trust_env=False)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.communicate(timeout=30)[1]


@pytest.fixture
def start_server():
    started = []

    def start_process(*arguments, **options):
        started.append(Server(*arguments, **options))
        return started[-1]

    yield start_process
    for served in started:
        if served.process.returncode is None:
            assert "Traceback" not in served.stop()


@pytest.fixture
def api(repo, start_server):
    with start_server(repo).create_client() as client:
        yield client
