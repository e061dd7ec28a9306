"""Input far above a limit is rejected by a process with too little memory to load it. See docs/limits.md."""

import json
import resource
import subprocess
import sys

import pytest

from tests.support import CHARTER, build_spec

MB = 1024 * 1024
HUGE_SIZE = 500 * MB
ADDRESS_SPACE = 400 * MB
CONFIG = ".charter/config.yaml"
CONSUMER = ".charter/consumers/big.yaml"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on address space.")


def run_with_memory_limit(repo, *arguments, stdin=subprocess.DEVNULL):
    """Return the exit code and stdout of a command run under `ADDRESS_SPACE`, which its git processes inherit."""
    process = subprocess.run(
        [*CHARTER, *arguments, "--json"],
        cwd=repo.root,
        stdin=stdin,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE)),
    )
    assert process.stdout, process.stderr
    return process.returncode, process.stdout


def write_huge(repo, path):
    """Write a sparse file of `HUGE_SIZE` bytes, which costs no disk space or time."""
    repo.write(path, "")
    with (repo.root / path).open("ab") as file:
        file.truncate(HUGE_SIZE)
    return repo.root / path


@pytest.fixture(scope="module")
def huge_objects():
    """A cache of the huge git objects, shared between repositories because storing them takes seconds."""
    return []


@pytest.fixture
def stage_huge(repo, huge_objects):
    if not huge_objects:
        file = write_huge(repo, "../huge")
        huge_objects += [repo.git("-c", "core.compression=1", "hash-object", "-w", file), repo.root / ".git/objects"]
    else:
        repo.write(".git/objects/info/alternates", f"{huge_objects[1]}\n")
    return lambda path: repo.git("update-index", "--add", "--cacheinfo", f"100644,{huge_objects[0]},{path}")


def test_huge_files_in_the_working_tree_are_problems(repo):
    for path in ("spec/big.md", CONFIG, CONSUMER):
        write_huge(repo, path)
    code, output = run_with_memory_limit(repo, "check")
    problems = {problem["path"]: problem["message"] for problem in json.loads(output)["problems"]}
    assert code == 1
    assert ("5 MB" in problems["spec/big.md"], "64 KB" in problems[CONFIG], "64 KB" in problems[CONSUMER]) == (1, 1, 1)


def test_huge_staged_files_are_problems(repo, stage_huge):
    paths = [CONFIG, CONSUMER, "spec/big.md"]
    for path in paths:
        stage_huge(path)
    code, output = run_with_memory_limit(repo, "check", "--staged")
    assert (code, [problem["path"] for problem in json.loads(output)["problems"]]) == (1, paths)


def test_a_huge_committed_spec_is_a_problem_and_still_makes_work(repo, stage_huge):
    stage_huge("spec/auth.md")
    repo.git("commit", "--quiet", "-m", "Grow")
    result = json.loads(run_with_memory_limit(repo, "sync")[1])
    assert len(result["workItemIds"]) == 1
    assert "limit of 5 MB" in result["problems"][0]["message"]
    repo.commit({"spec/auth.md": build_spec(p1="Small again.")})
    assert json.loads(run_with_memory_limit(repo, "sync")[1])["problems"] == []


def test_a_huge_spec_beside_a_deleted_one_is_not_read_to_look_for_a_move(repo, stage_huge):
    repo.git("rm", "--quiet", "spec/auth.md")
    stage_huge("spec/big.md")
    repo.git("commit", "--quiet", "-m", "Replace")
    assert len(json.loads(run_with_memory_limit(repo, "sync")[1])["workItemIds"]) == 2


def test_the_largest_spec_of_the_shortest_lines_is_synced(repo):
    lines = "# Long\n" + "- a\n" * (MB - 10)
    for line_ending in ("", "\n"):
        repo.commit({"spec/long.md": lines + line_ending})
        assert json.loads(run_with_memory_limit(repo, "sync")[1])["problems"] == []
    assert repo.run_json("doc", "list")[-1]["title"] == "Long"


def test_a_huge_import_is_refused(repo):
    code, output = run_with_memory_limit(repo, "work", "import", write_huge(repo, "../tasks.jsonl"))
    assert (code, "over 100 MB" in output) == (2, True)


@pytest.mark.parametrize(
    ("start", "piece", "words"),
    [(b"", b"{}\n", "`title` is missing"), (b'{"after": [', b"[],", "Line 1 is over 12 MB")],
)
def test_a_large_import_without_tasks_is_refused_at_its_first_line(repo, start, piece, words):
    repo.write("../tasks.jsonl", start + piece * 10 * MB)
    code, output = run_with_memory_limit(repo, "work", "import", "../tasks.jsonl")
    assert (code, words in output) == (2, True)


def test_a_huge_batch_line_is_refused_and_the_next_one_runs(repo):
    file = write_huge(repo, "../batch")
    with file.open("a") as lines:
        lines.write('\n["work", "list"]\n')
    with file.open() as lines:
        refusal, listed = map(json.loads, run_with_memory_limit(repo, "batch", stdin=lines)[1].splitlines())
    assert ("over 12 MB" in refusal["error"]["message"], listed) == (True, [])


def test_oversized_settings_are_not_mistaken_for_another_encoding(repo):
    repo.write(CONFIG, "name: a" + "é" * MB)
    assert "64 KB" in repo.run_json("check", code=1)["problems"][0]["message"]
