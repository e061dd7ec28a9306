"""The HTTP API and the workspace, with 949 documents and 10,000 work items: `python -m benchmarks.web`.

It needs the extra `test`, and `chromium` on PATH for the views.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmarks.commands import populate_project
from benchmarks.harness import CHARTER, create_scratch_directory, edit_spec, measure_medians, measure_ms, run_command

DOCUMENTS = 949
ITEMS = 10_000
RUNS = 60

UNTIL_PAINTED = """async (address) => {
    const start = address === null ? 0 : performance.now();
    if (address !== null) await new Promise((resolve) => { onhashchange = resolve; location.hash = `#/${address}`; });
    while (!document.querySelector("main:not([aria-busy]) .page")) await new Promise(requestAnimationFrame);
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = url, token
        self._connection = HTTPConnection(urlsplit(url).netloc)

    def request_json(self, path: str, body: object = None) -> Any:
        headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
        self._connection.request("POST" if body else "GET", f"/api{path}", json.dumps(body) if body else None, headers)
        reply = self._connection.getresponse()
        content = reply.read()
        assert reply.status == 200, content
        return json.loads(content)


@contextmanager
def start_server(root: Path) -> Iterator[Client]:
    with subprocess.Popen([CHARTER, "serve", "--port", "0", "--json"], cwd=root, stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            announcement = json.loads(server.stdout.readline())
            yield Client(announcement["url"], announcement["repositories"][0]["token"])
        finally:
            server.terminate()


def time_api(client: Client, item: str) -> None:
    calls: dict[str, tuple[str, object]] = {
        "read a work item": (f"/work-items/{item}", None),
        "read 50 work items": ("/work-items?limit=50", None),
        "read a document": ("/documents/doc-7", None),
        "add a work item": ("/work-items", {"title": "Task"}),
        "comment on a passage": ("/comments", {"documentId": "doc-8", "body": "Why?", "start": 100, "end": 140}),
    }
    subjects = {
        name: lambda _, arguments=arguments: measure_ms(lambda: client.request_json(*arguments))
        for name, arguments in calls.items()
    }
    print_times("API call", measure_medians(subjects, 101))


def time_views(client: Client, item: str, chromium: str) -> None:
    from playwright.sync_api import sync_playwright

    (run,) = client.request_json("/requests?limit=1")
    views = {
        "home": "", "document": "doc/doc-7", "document, 102 threads": "doc/doc-8", "history": "history/doc-7",
        "editor": "edit/doc-7", "board": "work", "work item": f"work/{item}", "grid": "grid", "graph": "graph",
        "runs": "runs", "run": f"runs/{run['id']}", "packets": "packets", "packet": f"packets/{run['packetId']}",
        "proposals": "proposals", "knowledge": "knowledge", "audit": "audit",
    }  # fmt: skip
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.goto(f"{client.url}/#token={client.token}")
        page.wait_for_selector(".page")

        developer_tools = page.context.new_cdp_session(page)

        def time_first_load(address: str) -> float:
            page.goto("about:blank")
            developer_tools.send("Network.clearBrowserCache")
            page.goto(f"{client.url}/#/{address}", wait_until="commit")
            return time_paint(None)

        def time_navigation(address: str) -> float:
            page.goto(f"{client.url}/#/nowhere")
            page.get_by_text("There is no such page").wait_for()
            return time_paint(address)

        def time_paint(address: str | None) -> float:
            elapsed: float = page.evaluate(UNTIL_PAINTED, address)
            assert not page.locator("[role=alert]").count()
            return elapsed

        for title, visit in (("First load, no cache", time_first_load), ("From another view", time_navigation)):
            print_times(
                title, measure_medians({name: lambda _, visit=visit, to=to: visit(to) for name, to in views.items()}, 5)
            )


def print_times(title: str, times: dict[str, float]) -> None:
    print(f"{title:24}{'median ms':>10}")
    for name, time in times.items():
        print(f"{name:24}{time:10.1f}")


def main() -> None:
    with create_scratch_directory() as directory:
        root = directory / "project"
        item = populate_project(root, DOCUMENTS, ITEMS)
        for number in range(RUNS):
            edit_spec(root, 100 + number, "edit")
        run_command(root, CHARTER, "run")
        with start_server(root) as client:
            time_api(client, item)
            if chromium := shutil.which("chromium"):
                time_views(client, item, chromium)
            else:
                print("The views were not timed: there is no `chromium` on PATH.")


if __name__ == "__main__":
    main()
