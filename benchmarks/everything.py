"""Every benchmark, in one run: `python -m benchmarks.everything [FOLDER]`.

FOLDER may contain eips.bundle, eips-spans.jsonl and eips-span-blobs.tar.xz, which the benchmarks on real specs need.
"""

import subprocess
import sys
from pathlib import Path


def list_benchmarks(data: Path | None) -> list[list[object]]:
    commands: list[list[object]] = [
        [name] for name in ("hooks", "sync", "peers", "commands", "runs", "review", "scale", "web", "sharing")
    ]
    commands.append(["recall", "--entries", 100_000, *(["--eips", data / "eips.bundle"] if data else [])])
    if data:
        commands.append(["history", data / "eips.bundle"])
        commands.append(["anchoring", "--sizes", "--spans", data / "eips-spans.jsonl", data / "eips-span-blobs.tar.xz"])
    return commands


def main(directory: str | None = None) -> None:
    failed = []
    for name, *arguments in list_benchmarks(Path(directory).resolve() if directory else None):
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {failed}" if failed else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
