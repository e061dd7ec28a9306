"""Daily commands, rebuilding, joining and growth in a very large repository: `python -m benchmarks.scale`."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import (
    CHARTER,
    create_scratch_directory,
    edit_spec,
    import_tasks,
    make_project,
    measure_medians,
    measure_ms,
    measure_peak_mb,
    run_command,
    run_json,
)
from charter import api

SIZES = {"small": (100, 100, 100, 1), "large": (10_000, 45_000, 50_000, 500)}
"""Specs, queued tasks, commits and branches. A spec is one record and a task is two."""
GROWTH_WRITES, GROWTH_STEP = 6144, 1024


def add_history(root: Path, commits: int, branches: int) -> None:
    """Add `commits` code commits, with `branches` branches at regular intervals."""
    lines = []
    for number in range(commits):
        parent = "from refs/heads/main^0\n" if number == 0 else ""
        lines.append(
            f"commit refs/heads/main\nmark :{number + 1}\n"
            f"committer Bench <bench@example.com> now\ndata 4\nCode\n{parent}"
            f"M 100644 inline src/{number % 50}.py\ndata {len(str(number))}\n{number}\n"
        )
    lines += [f"reset refs/heads/topic-{number}\nfrom :{commits - number * 50}\n" for number in range(branches)]
    stream = "".join(lines).encode()
    subprocess.run(["git", "fast-import", "--quiet", "--date-format=now"], cwd=root, input=stream, check=True)
    run_command(root, "git", "reset", "--quiet", "--hard")


def prepare_project(root: Path, specs: int, tasks: int, commits: int, branches: int) -> str:
    make_project(root, specs)
    add_history(root, commits, branches)
    item = import_tasks(root, tasks)[0]
    run_command(root, CHARTER, "remember", "The limit is stored with the token")
    run_command(root, "git", "gc", "--quiet")
    run_command(root, "git", "switch", "--quiet", "--create", "feature")
    return item


def list_daily_commands(item: str) -> list[list[str]]:
    return [
        ["sync"],
        ["status"],
        ["run"],
        ["review", "HEAD~"],
        ["work", "show", item],
        ["work", "list", "-n", "50"],
        ["work", "add", "Task"],
        ["work", "claim", "--as", "ann"],
        ["doc", "show", "doc-77"],
        ["log", "-n", "20"],
        ["check", "--staged"],
        ["comment", "add", "doc-77", "Why?", "--lines", "5"],
        ["remember", "Tokens expire"],
        ["recall", "when do tokens expire"],
    ]


def build_timer(root: Path, command: list[str]) -> Callable[[int], float]:
    def time_command(number: int) -> float:
        if command == ["sync"]:
            edit_spec(root, 90, number)
        return measure_ms(lambda: run_command(root, CHARTER, *command, "--json"))

    return time_command


def compare_daily_commands(directory: Path, items: dict[str, str]) -> None:
    commands = {size: list_daily_commands(item) for size, item in items.items()}
    positions = range(len(commands["large"]))
    times = measure_medians(
        {(n, size): build_timer(directory / size, commands[size][n]) for n in positions for size in SIZES}, 11
    )
    for position, command in enumerate(commands["large"]):
        small, large = (times[position, size] for size in SIZES)
        if command == ["sync"]:
            edit_spec(directory / "large", 90, "memory")
        peak = measure_peak_mb(directory / "large", CHARTER, *command)
        print(f"{' '.join(command[:2]):28}{small:5.0f} and{large:5.0f} ms: {large / small:.2f}x, {peak:.0f} MB")


def time_once(label: str, root: Path, *command: str) -> None:
    peaks: list[float] = []
    elapsed = measure_ms(lambda: peaks.append(measure_peak_mb(root, CHARTER, *command)))
    print(f"{label}: {elapsed / 1000:.1f} s, {peaks[0]:.0f} MB")


def rebuild_and_join(root: Path) -> None:
    names = run_command(root, "git", "ls-tree", "-r", "--name-only", "refs/charter").split()
    records = f"{sum(name.endswith('.json') for name in names):,} records"
    for file in (root / ".git/charter").glob("*.sqlite3*"):
        file.unlink()
    time_once(f"Index rebuild at {records}", root, "work", "list", "-n", "1")
    remote, clone = root.with_suffix(".git"), root.with_suffix(".clone")
    run_command(root, "git", "init", "--quiet", "--bare", remote)
    run_command(root, "git", "remote", "add", "origin", remote.as_uri())
    run_command(root, "git", "push", "--quiet", "origin", "HEAD:main")
    time_once(f"First push of {records}", root, "push")
    run_command(root, "git", "clone", "--quiet", remote.as_uri(), clone)
    time_once(f"A new clone joining at {records}", clone, "init", "--no-hooks", "--share", "origin")
    assert run_json(clone, "work", "list", "-n", 1)


def measure_growth(root: Path) -> None:
    def measure_size() -> int:
        """Return the disk usage in bytes, after any repack has finished."""
        time.sleep(1)
        while list((root / ".git/objects/pack").glob("*tmp*")):
            time.sleep(1)
        return sum(file.stat().st_blocks * 512 for file in (root / ".git/objects").rglob("*") if file.is_file())

    before, growth_samples = measure_size(), []
    with api.Project(root) as project:
        for number in range(1, GROWTH_WRITES + 1):
            api.add_work(project, f"Task {number}")
            if number % GROWTH_STEP == 0:
                growth_samples.append(f"{(measure_size() - before) / number:,.0f}")
    run_command(root, "git", "gc", "--quiet")
    print(f"Growth, {root.name}, in B a write after each {GROWTH_STEP:,}: {'; '.join(growth_samples)}")
    print(f"Growth, {root.name}, after gc: {(measure_size() - before) / GROWTH_WRITES:,.0f}")


def main() -> None:
    with create_scratch_directory() as directory:
        compare_daily_commands(
            directory, {size: prepare_project(directory / size, *counts) for size, counts in SIZES.items()}
        )
        for size in SIZES:
            run_command(directory / size, "git", "gc", "--quiet")
            measure_growth(directory / size)
        prepare_project(directory / "half", *(count // 2 for count in SIZES["large"]))
        for size in ("half", "large"):
            rebuild_and_join(directory / size)


if __name__ == "__main__":
    main()
