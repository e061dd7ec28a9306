"""Workers in separate clones racing for one queue, and the cost of an idle pull: `python -m benchmarks.sharing`."""

import argparse
import json
import shlex
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    CHARTER,
    commit_all,
    create_scratch_directory,
    make_project,
    measure_medians,
    measure_ms,
    run_command,
    run_json,
    write_file,
)
from charter import api

HISTORIES = (10, 10_000)
# Each run logs its packet outside Charter, so that the exactly-once check is independent of Charter's records.
RUNNER = 'cp "$CHARTER_PACKET" "$(mktemp "$0/XXXXXXXX")" && sleep "$1"'


def make_team(directory: Path, items: int, run_seconds: float = 0) -> Path:
    """Create a bare remote with `items` queued tasks. Return the clone that added them."""
    first = make_project(directory / "first", 10)
    (directory / "runs").mkdir()
    run_command(directory, "git", "init", "--quiet", "--bare", "remote.git")
    run_command(first, "git", "remote", "add", "origin", (directory / "remote.git").as_uri())
    command = shlex.join(["sh", "-c", RUNNER, str(directory / "runs"), str(run_seconds)])
    run_command(first, CHARTER, "consumer", "update", "idle", "--command", command)
    run_command(first, CHARTER, "init", "--no-hooks", "--share", "origin")
    commit_all(first)
    run_command(first, "git", "push", "--quiet", "origin", "main")
    write_file(directory / "tasks.jsonl", '{"title": "Task", "for": "idle"}\n' * items)
    run_command(first, CHARTER, "work", "import", directory / "tasks.jsonl")
    run_command(first, CHARTER, "push")
    return first


def create_clone(directory: Path, name: str, latency: float = 0) -> Path:
    """Create a clone that logs each connection to the file `connections` and delays it by `latency` seconds."""
    run_command(directory, "git", "clone", "--quiet", (directory / "remote.git").as_uri(), name)
    run_command(directory / name, CHARTER, "init", "--no-hooks")
    delay = f"sleep {latency}; " if latency else ""
    for service in ("upload", "receive"):
        command = f"echo >>{shlex.quote(str(directory / 'connections'))}; {delay}git-{service}-pack"
        run_command(directory / name, "git", "config", f"remote.origin.{service}pack", command)
    return directory / name


def count_connections(directory: Path) -> int:
    return (directory / "connections").stat().st_size


def run_worker(clone: Path) -> tuple[int, int]:
    """Run the queue. Return the counts of runs and of lost claim races."""
    with api.Project(clone) as project:
        result = api.run(project)
        assert result.ok
        assert project.sharing_client
        return len(result.requests), project.sharing_client.retry_count


def drain_queue(directory: Path, workers: int, items: int, latency: float, run_seconds: float) -> None:
    first = make_team(directory, items, run_seconds)
    clones = [create_clone(directory, f"worker-{number}", latency) for number in range(workers)]
    started = time.perf_counter()
    with ProcessPoolExecutor(workers) as pool:
        runs, retries = zip(*pool.map(run_worker, clones), strict=True)
    elapsed = time.perf_counter() - started
    run_command(first, CHARTER, "pull")
    done_items = run_json(first, "work", "list", "--status", "done")
    ran = [item for file in (directory / "runs").iterdir() for item in json.loads(file.read_text())["workItemIds"]]
    assert len(done_items) == items
    assert sorted(ran) == sorted(item["id"] for item in done_items)
    print(
        f"{workers:2} workers, {items} items, each run once: {items / elapsed:.2f} claims/s, {sum(retries)} retries, "
        f"{count_connections(directory) / items:.1f} connections a claim, {min(runs)} to {max(runs)} runs a worker",
        flush=True,
    )


def make_history(directory: Path, length: int) -> Path:
    """Create a clone that is up to date with a shared ref of `length` tasks and `length` further commits."""
    make_team(directory, length)
    ref = "refs/charter-shared/state"
    header = f"commit {ref}\ncommitter Bench <bench@example.com> {int(time.time())} +0000\ndata 6\nShare\n"
    write_file(directory / "stream", f"{header}from {ref}^0\n" + header * (length - 1))
    run_command(directory / "remote.git", "sh", "-c", "git fast-import --quiet <../stream")
    return create_clone(directory, "reader")


def time_pull(clone: Path, _: int) -> float:
    return measure_ms(lambda: run_command(clone, CHARTER, "pull"))


def measure_idle_pulls(directory: Path) -> None:
    clones = {length: make_history(directory / f"history-{length}", length) for length in HISTORIES}
    times = measure_medians({length: partial(time_pull, clone) for length, clone in clones.items()})
    for length, clone in clones.items():
        before = count_connections(clone.parent)
        assert run_json(clone, "pull")["received"] == 0
        made = count_connections(clone.parent) - before
        print(f"An idle pull after {length:,} tasks and commits: {times[length]:.0f} ms, {made} connection")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="*", default=[1, 4, 16])
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--latency", type=float, default=0, help="Seconds added to each fetch and push.")
    parser.add_argument("--run", type=float, default=0, help="Seconds that each run takes.")
    options = parser.parse_args()
    with create_scratch_directory() as directory:
        for workers in options.workers:
            drain_queue(directory / f"team-{workers}", workers, options.items, options.latency, options.run)
        if not options.latency:
            measure_idle_pulls(directory)


if __name__ == "__main__":
    main()
