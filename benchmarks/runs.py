"""Charter's own cost for each run within one `charter run`: `python -m benchmarks.runs`."""

from functools import partial
from pathlib import Path

from benchmarks.harness import (
    CHARTER,
    create_scratch_directory,
    edit_spec,
    make_project,
    measure_medians,
    measure_ms,
    measure_peak_mb,
    run_command,
    run_json,
)

SIZES = (1000, 50_000)
RUNS = 20


def time_runs(root: Path, count: int, seed: object) -> float:
    for number in range(count):
        edit_spec(root, number, (seed, count, number))
    run_command(root, CHARTER, "sync")
    requests: list[object] = []
    elapsed = measure_ms(lambda: requests.extend(run_json(root, "run")))
    assert len(requests) == count
    return elapsed


def time_each_run(root: Path, number: int) -> float:
    """Return the marginal time per run, which excludes fixed costs such as Python startup."""
    return (time_runs(root, RUNS + 1, number) - time_runs(root, 1, number)) / RUNS


def time_status(root: Path, _: int) -> float:
    return measure_ms(lambda: run_command(root, "git", "status"))


def main() -> None:
    with create_scratch_directory() as directory:
        projects = {size: make_project(directory / str(size), 100, size - 100) for size in SIZES}
        timers = (time_each_run, time_status)
        times = measure_medians(
            {(size, timer): partial(timer, root) for size, root in projects.items() for timer in timers}, 5
        )
        for size in SIZES:
            allowed = 100 + 2 * times[size, time_status] * (size > 1000)
            print(
                f"{size:,} files: {times[size, time_each_run]:.0f} ms a run (target: under {allowed:.0f}); "
                f"git status takes {times[size, time_status]:.0f} ms"
            )
        root = projects[SIZES[0]]
        run_command(
            root, CHARTER, "consumer", "update", "idle", "--command", "sh -c 'yes a line of output | head -c 300000000'"
        )
        edit_spec(root, 0, "loud")
        peaks: list[float] = []
        elapsed = measure_ms(lambda: peaks.append(measure_peak_mb(root, CHARTER, "run")))
        print(f"A run that prints 300 MB: {elapsed / 1000:.1f} s, {peaks[0]:.0f} MB of memory")


if __name__ == "__main__":
    main()
