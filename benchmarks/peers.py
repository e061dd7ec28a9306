"""A queue of 10,000 items, compared with Seeds and Backlog.md if they are on PATH: `python -m benchmarks.peers`."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import (
    CHARTER,
    create_scratch_directory,
    import_tasks,
    make_project,
    measure_medians,
    measure_ms,
    run_command,
    write_file,
)
from charter import api

ITEMS = 10_000
Actions = dict[str, Callable[[int], object]]
"""Each action takes the round number."""


def build_cli_actions(root: Path, ids: list[str]) -> Actions:
    return {
        "show": lambda n: run_command(root, CHARTER, "work", "show", ids[n], "--json"),
        "list 50": lambda n: run_command(root, CHARTER, "work", "list", "-n", 50, "--json"),
        "add": lambda n: run_command(root, CHARTER, "work", "add", "Task", "--json"),
        "claim": lambda n: run_command(root, CHARTER, "work", "claim", ids[n], "--as", "ann", "--json"),
    }


def build_api_actions(project: api.Project, ids: list[str]) -> Actions:
    return {
        "show": lambda n: api.show_work(project, ids[-n]),
        "list 50": lambda n: api.list_work(project, limit=50),
        "add": lambda n: api.add_work(project, "Task"),
        "claim": lambda n: api.claim_work(project, ids[-1 - n], claimant="ann"),
    }


def build_seeds_actions(root: Path) -> Actions:
    run_command(root.parent, "git", "init", "--quiet", root)
    run_command(root, "sd", "init")
    run_command(root, "sd", "create", "--title", "Task")
    file = root / ".seeds/issues.jsonl"
    first = json.loads(file.read_text())
    write_file(
        file, "".join(json.dumps({**first, "id": f"seeds-{n:04x}", "title": f"Task {n}"}) + "\n" for n in range(ITEMS))
    )
    return {
        "show": lambda n: run_command(root, "sd", "show", f"seeds-{n:04x}", "--json"),
        "list 50": lambda n: run_command(root, "sd", "list", "--json"),
        "add": lambda n: run_command(root, "sd", "create", "--title", "Task", "--json"),
        "claim": lambda n: run_command(root, "sd", "update", f"seeds-{n:04x}", "--status", "in_progress", "--json"),
    }


def build_backlog_actions(root: Path) -> Actions:
    run_command(root.parent, "git", "init", "--quiet", root)
    run_command(root, "backlog", "init", "bench", "--defaults", "--integration-mode", "none")
    run_command(root, "backlog", "task", "create", "Task")
    (file,) = (root / "backlog/tasks").iterdir()
    template = file.read_text()
    for n in range(2, ITEMS + 1):
        write_file(file.with_name(f"task-{n} - Task.md"), template.replace("TASK-1", f"TASK-{n}"))
    return {
        "add": lambda n: run_command(root, "backlog", "task", "create", "Task"),
        "claim": lambda n: run_command(
            root, "backlog", "task", "edit", n + 1, "--status", "In Progress", "--assignee", "ann"
        ),
    }


def measure_tools(tools: dict[str, Actions], rounds: int) -> dict[tuple[str, str], float]:
    actions = {(tool, verb): action for tool, verbs in tools.items() for verb, action in verbs.items()}
    return measure_medians(
        {key: lambda n, action=action: measure_ms(lambda: action(n)) for key, action in actions.items()}, rounds
    )


def main() -> None:
    with create_scratch_directory() as directory:
        root = make_project(directory / "charter", 10)
        ids = import_tasks(root, ITEMS)
        with api.Project(root) as project:
            tools = {"Charter CLI": build_cli_actions(root, ids), "Charter Python": build_api_actions(project, ids)}
            times = measure_tools(
                tools | ({"Seeds": build_seeds_actions(directory / "seeds")} if shutil.which("sd") else {}), 21
            )
        if shutil.which("backlog"):
            times |= measure_tools({"Backlog.md": build_backlog_actions(directory / "backlog")}, 3)
        for (tool, verb), elapsed in times.items():
            peers = [peer for peer in ("Seeds", "Backlog.md") if (peer, verb) in times and tool in tools]
            ratios = "".join(f", {times[peer, verb] / elapsed:.2f}x as fast as {peer}" for peer in peers)
            print(f"{tool} {verb}: {elapsed:.1f} ms{ratios}")


if __name__ == "__main__":
    main()
