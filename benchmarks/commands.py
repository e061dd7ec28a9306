"""The daily commands through each interface, in a small and a large repository: `python -m benchmarks.commands`."""

import json
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import (
    CHARTER,
    create_scratch_directory,
    edit_spec,
    import_tasks,
    make_project,
    measure_medians,
    measure_ms,
    run_command,
)
from charter import api

SIZES = {"small": (100, 100), "large": (10_000, 10_000)}
"""Specs, and queued work items."""


class Feature(NamedTuple):
    arguments: list[str]
    function: Callable[[api.Project], object]
    route: tuple[str, str, dict[str, str] | None]
    tool: tuple[str, dict[str, object]] | None = None


def build_features(item: str) -> dict[str, Feature]:
    return {
        "work show": Feature(
            ["work", "show", item],
            lambda p: api.show_work(p, item),
            ("GET", f"/work-items/{item}", None),
            ("show", {"what": "work", "id": item}),
        ),
        "work list -n 50": Feature(
            ["work", "list", "-n", "50"],
            lambda p: api.list_work(p, limit=50),
            ("GET", "/work-items?limit=50", None),
            ("list", {"what": "work", "limit": 50}),
        ),
        "work add": Feature(
            ["work", "add", "Task"],
            lambda p: api.add_work(p, "Task"),
            ("POST", "/work-items", {"title": "Task"}),
            ("add_work", {"title": "Task"}),
        ),
        "work claim": Feature(
            ["work", "claim", "--as", "ann"],
            lambda p: api.claim_work(p, claimant="ann"),
            ("POST", "/work-items/claim", {"as": "ann"}),
            ("claim_work", {"as": "ann"}),
        ),
        "doc show": Feature(
            ["doc", "show", "doc-7"],
            lambda p: api.show_document(p, "doc-7"),
            ("GET", "/documents/doc-7", None),
            ("show", {"what": "spec", "id": "doc-7"}),
        ),
        "comment add": Feature(
            ["comment", "add", "doc-9", "Why?"],
            lambda p: api.add_comment(p, "doc-9", "Why?"),
            ("POST", "/comments", {"documentId": "doc-9", "body": "Why?"}),
            ("comment", {"spec": "doc-9", "body": "Why?"}),
        ),
        "remember": Feature(
            ["remember", "Tokens expire"],
            lambda p: api.add_entry(p, "memory", "Tokens expire"),
            ("POST", "/entries", {"kind": "memory", "text": "Tokens expire"}),
            ("remember", {"text": "Tokens expire"}),
        ),
        "recall": Feature(
            ["recall", "expired token"],
            lambda p: api.recall(p, "expired token"),
            ("POST", "/recall", {"query": "expired token"}),
            ("recall", {"query": "expired token"}),
        ),
        "log -n 20": Feature(["log", "-n", "20"], lambda p: api.log(p, limit=20), ("GET", "/log?limit=20", None)),
        "review": Feature(["review", "HEAD~"], lambda p: api.review(p, "HEAD~"), ("GET", "/review?range=HEAD~", None)),
        "status": Feature(["status"], api.status, ("GET", "/status", None)),
    }


def populate_project(root: Path, specs: int, items: int) -> str:
    make_project(root, specs)
    edit_spec(root, 7, "edit")
    run_command(root, CHARTER, "sync")
    return import_tasks(root, items)[0]


def send_message(process: subprocess.Popen[str], message: object) -> None:
    assert process.stdout
    print(json.dumps(message), file=process.stdin, flush=True)
    reply = process.stdout.readline()
    assert '"error":' not in reply[:50], reply
    assert '"isError":true' not in reply, reply


def call_tool(server: subprocess.Popen[str], name: str, arguments: dict[str, object]) -> None:
    send_message(
        server, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    )


def send_request(connection: HTTPConnection, token: str, method: str, path: str, body: dict[str, str] | None) -> None:
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    connection.request(method, f"/api{path}", body and json.dumps(body).encode(), headers)
    reply = connection.getresponse()
    assert reply.read()
    assert reply.status == 200
    # The server would close an idle connection between rounds.
    connection.close()


def start_interfaces(stack: ExitStack, root: Path) -> dict[str, Callable[[Feature], object]]:
    def start_process(*arguments: str) -> subprocess.Popen[str]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return stack.enter_context(subprocess.Popen([CHARTER, *arguments], cwd=root, text=True, **pipes))

    project, batch, mcp, web = (
        stack.enter_context(api.Project(root)),
        start_process("batch"),
        start_process("mcp"),
        start_process("serve", "--port", "0", "--json"),
    )
    stack.callback(web.terminate)
    served = json.loads(web.stdout.readline())
    connection = HTTPConnection(served["url"].removeprefix("http://"))
    initialize_params = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "bench", "version": "1"},
    }
    send_message(mcp, {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": initialize_params})
    print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=mcp.stdin, flush=True)
    return {
        "CLI": lambda feature: run_command(root, CHARTER, *feature.arguments, "--json"),
        "batch": lambda feature: send_message(batch, feature.arguments),
        "Python": lambda feature: feature.function(project),
        "HTTP": lambda feature: send_request(connection, served["repositories"][0]["token"], *feature.route),
        "MCP": lambda feature: call_tool(mcp, *feature.tool),
    }


def main() -> None:
    with create_scratch_directory() as directory, ExitStack() as stack:
        items = {size: populate_project(directory / size, *counts) for size, counts in SIZES.items()}
        interfaces_by_size = {size: start_interfaces(stack, directory / size) for size in SIZES}
        actions = {
            (name, interface, size): partial(interfaces_by_size[size][interface], build_features(items[size])[name])
            for name, feature in build_features("").items()
            for interface in interfaces_by_size["small"]
            for size in SIZES
            if interface != "MCP" or feature.tool
        }
        times = measure_medians(
            {key: lambda _, action=action: measure_ms(action) for key, action in actions.items()}, 11
        )
        print(f"{'ms, small / large':18}" + "".join(f"{interface:>16}" for interface in interfaces_by_size["small"]))
        for name in build_features(""):
            cells = (
                " / ".join(f"{times[name, interface, size]:.1f}" for size in SIZES if (name, interface, size) in times)
                for interface in interfaces_by_size["small"]
            )
            print(f"{name:18}" + "".join(f"{cell:>16}" for cell in cells))


if __name__ == "__main__":
    main()
