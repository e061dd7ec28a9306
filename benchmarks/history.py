"""Replay a real history through two consumers, and check the result against git.

`python -m benchmarks.history REPOSITORY [BASE]`. The repository keeps its specs in spec/, with a linear history
from BASE (default: the tag `base`) to `main`.
"""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import (
    CHARTER,
    create_scratch_directory,
    measure_ms,
    measure_peak_mb,
    run_command,
    run_json,
)

STEPS = 10
CONSUMERS = ("implementer", "docs")


def create_project(directory: Path, source: str, base: str, name: str) -> tuple[Path, float]:
    root = directory / name
    run_command(directory, "git", "clone", "--quiet", source, root)
    run_command(root, "git", "switch", "--quiet", "--create", "replay", base)
    elapsed = measure_ms(lambda: run_command(root, CHARTER, "init", "--no-hooks"))
    for consumer in CONSUMERS:
        run_command(root, CHARTER, "consumer", "add", consumer, "--command", "wc -c")
    return root, elapsed


def list_head_blobs(root: Path) -> dict[str, str]:
    entries = (line.split(None, 3) for line in run_command(root, "git", "ls-tree", "-r", "HEAD", "spec").splitlines())
    return {path: blob for _, _, blob, path in entries if path.endswith(".md")}


def replay_commit(root: Path, commit: str, totals: dict[str, float]) -> None:
    before = list_head_blobs(root)
    run_command(root, "git", "merge", "--quiet", "--ff-only", commit)
    after = list_head_blobs(root)
    requests: list[dict[str, str]] = []
    totals["sync"] += measure_ms(lambda: run_command(root, CHARTER, "sync"))
    with_work = {item["repoPath"] for item in run_json(root, "work", "list", "--status", "queued")}
    totals["run"] += measure_ms(lambda: requests.extend(run_json(root, "run")))
    documents = {document["repoPath"]: document for document in run_json(root, "doc", "list")}
    assert {path: document["versionId"] for path, document in documents.items()} == after
    packets = {packet["id"]: packet for packet in run_json(root, "packet", "list", "-n", len(requests))}
    for path in (path for path in after if before.get(path) != after[path]):
        if path not in with_work:
            assert (
                run_command(root, "git", "show", before[path]).split()
                == run_command(root, "git", "show", after[path]).split()
            ), path
            totals["layout only"] += 1
            continue
        shown = {
            packet["consumerId"]
            for packet in packets.values()
            for part in packet["parts"]
            if part["role"] == "change" and (part["repoPath"], part["versionId"]) == (path, after[path])
        }
        assert shown == set(CONSUMERS), path
        totals["changed"] += 1


def main(source: str, base: str = "base") -> None:
    source = str(Path(source).resolve())
    with create_scratch_directory() as directory:
        root, init_time = create_project(directory, source, base, "steps")
        commits = run_command(root, "git", "rev-list", "--reverse", "HEAD..origin/main").split()
        print(f"init on {len(list_head_blobs(root))} documents: {init_time / 1000:.2f} s")
        totals = dict.fromkeys(("sync", "run", "changed", "layout only"), 0.0)
        for step in range(1, STEPS + 1):
            replay_commit(root, commits[len(commits) * step // STEPS - 1], totals)
        items, packets = run_json(root, "work", "list"), run_json(root, "packet", "list")
        lines = "".join(json.dumps(["packet", "verify", packet["id"]]) + "\n" for packet in packets)
        checks = subprocess.run([CHARTER, "batch"], cwd=root, input=lines, capture_output=True, text=True).stdout
        assert [json.loads(line)["ok"] for line in checks.splitlines()] == [True] * len(packets)
        assert {item["status"] for item in items} == {"done"}
        events = run_json(root, "event", "list", "--type", "spec.*")
        print(f"{len(commits)} commits in {STEPS} steps: {len(events)} events, {len(items)} work items, all done")
        print(f"{totals['changed']:.0f} changed documents, summed over steps, reached both consumers; ", end="")
        print(f"{totals['layout only']:.0f} changed only in layout")
        print(f"{len(packets)} packets verified; sync {totals['sync'] / 1000:.1f} s, run {totals['run'] / 1000:.1f} s")
        root, _ = create_project(directory, source, base, "at-once")
        run_command(root, "git", "merge", "--quiet", "--ff-only", "origin/main")
        peaks: list[float] = []
        elapsed = measure_ms(lambda: peaks.append(measure_peak_mb(root, CHARTER, "sync")))
        print(f"All {len(commits)} commits in one sync: {elapsed / 1000:.2f} s, {peaks[0]:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
