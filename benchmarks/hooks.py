"""Hook overhead on a commit that changes no spec: `python -m benchmarks.hooks`."""

import shutil
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    CHARTER,
    create_scratch_directory,
    make_project,
    measure_medians,
    measure_ms,
    run_command,
    write_file,
)

SETUPS = {
    ".git/hooks": ["true"],
    "core.hooksPath": ["git", "config", "core.hooksPath", ".githooks"],
    "husky": ["husky"],
}


def time_commit(root: Path, number: int) -> float:
    write_file(root / "src/0/0/1.py", f"VALUE = {-number}\n")
    return measure_ms(lambda: run_command(root, "git", "commit", "--quiet", "--all", "--message", "Edit"))


def main() -> None:
    with create_scratch_directory() as directory:
        for position, (name, setup) in enumerate(SETUPS.items()):
            if not shutil.which(setup[0]):
                continue
            plain, hooked = (make_project(directory / f"{position}-{copy_index}", 200, 1800) for copy_index in range(2))
            for root in (plain, hooked):
                run_command(root, *setup)
            run_command(hooked, CHARTER, "hooks", "install")
            times = measure_medians({root: partial(time_commit, root) for root in (plain, hooked)}, rounds=100)
            print(f"{name}: {times[plain]:.1f} ms without Charter, {times[hooked] - times[plain]:+.1f} ms with it")


if __name__ == "__main__":
    main()
