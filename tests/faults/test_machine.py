"""A full disk, a read-only repository, stale locks, a corrupt index, concurrent `git gc`, and many writers."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from charter import api
from tests.support import Repo, build_spec

IS_LONG = bool(os.environ.get("CHARTER_LONG"))
MOUNT_NAMESPACE = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture
def can_mount(request, tmp_path):
    """Return True inside a private mount namespace. Otherwise rerun the test in one, and return False."""
    if os.environ.get("IN_OWN_MOUNTS"):
        return True
    if sys.platform != "linux" or subprocess.run([*MOUNT_NAMESPACE, "true"], capture_output=True).returncode:
        pytest.skip("It needs a mount namespace, which this system does not give.")
    command = [*MOUNT_NAMESPACE, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", request.node.nodeid]
    # The test has uid 0 in the namespace, and root's default temporary directory may belong to the real root.
    command += ["--basetemp", tmp_path / "inside"]
    env = {**os.environ, "IN_OWN_MOUNTS": "1"}
    process = subprocess.run(command, cwd=request.config.rootpath, env=env, capture_output=True, text=True)
    assert "1 passed" in process.stdout, process.stdout
    return False


def run_mount(*arguments):
    subprocess.run(["mount", *map(str, arguments)], check=True)


def list_titles(repo):
    return sorted(item["title"] for item in repo.list_work())


def test_a_full_disk_refuses_cleanly_and_loses_nothing(can_mount, tmp_path):
    if not can_mount:
        return
    run_mount("-t", "tmpfs", "-o", "size=6m", "tmpfs", tmp_path)
    repo = Repo.create(tmp_path / "repo", "--template=")
    repo.commit({"spec/auth.md": build_spec()})
    repo.run_json("init", "--no-hooks")
    acknowledged, refused = [], 0
    for free_pages in range(0, 80, 1 if IS_LONG else 3):
        disk = os.statvfs(tmp_path)
        (tmp_path / "filler").write_bytes(bytes(max(0, disk.f_bavail - free_pages) * disk.f_frsize))
        code, out, err = repo.run_cli("work", "add", f"Task {free_pages:02}")
        assert code in (0, 4), out + err
        assert code == 0 or "free space" in err
        acknowledged += [f"Task {free_pages:02}"] * (code == 0)
        refused += code == 4
        (tmp_path / "filler").unlink()
        assert list_titles(repo) == acknowledged
    assert acknowledged
    assert refused
    repo.git("fsck", "--strict")


def test_a_read_only_repository_can_be_read(can_mount, repo):
    if not can_mount:
        return
    repo.run_json("work", "add", "Task")
    repo.commit({"spec/auth.md": build_spec(p1="New.")})
    run_mount("--bind", "-o", "ro", repo.root, repo.root)
    assert list_titles(repo) == ["Task"]
    assert repo.run_json("status")["unsyncedCommits"] == 1
    assert repo.run_json("review", "HEAD~")["documents"][0]["change"] == "edited"
    for command in (["work", "add", "More"], ["sync"], ["remember", "This"]):
        assert "is writable" in repo.run_failing(*command, code=4)["hint"]


def test_stale_ref_locks_are_cleared(team):
    first = team.first
    for ref in ("refs/charter", "refs/charter-remotes/origin/state"):
        first.write(f".git/{ref}.lock", "")
    second = team.add_clone("second")
    second.run_json("work", "add", "Theirs")
    second.run_json("push")
    first.run_json("work", "add", "Ours")
    first.run_json("push")
    assert list_titles(first) == ["Ours", "Theirs"]


@pytest.mark.parametrize("seed", range(200 if IS_LONG else 8))
def test_a_corrupt_index_is_rebuilt(repo, seed):
    rng = random.Random(seed)
    repo.write("tasks.jsonl", "".join(f'{{"title": "Task {number:03}"}}\n' for number in range(100)))
    repo.run_json("work", "import", "tasks.jsonl")
    before, file = list_titles(repo), repo.root / ".git/charter/index.sqlite3"
    content = bytearray(file.read_bytes())
    page = rng.randrange(len(content) // 4096) * 4096
    match seed % 4:
        case 0:
            del content[rng.randrange(len(content)) :]
        case 1:
            content[:] = rng.randbytes(len(content))
        case 2:
            content[page : page + 4096] = bytes(4096)
        case 3:
            content[content.index(b'"title":"Task') + 8] = 0
    file.write_bytes(content)
    assert list_titles(repo) == before
    repo.run_json("work", "add", "Task after")
    assert list_titles(repo) == [*before, "Task after"]


def test_sixteen_writers_and_git_gc_at_once(repo):
    each = 100 if IS_LONG else 10
    script = f"""
import sys
from charter import api
with api.Project() as project:
    for number in range({each}):
        api.add_work(project, f"{{sys.argv[1]}} {{number}}")
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, str(number)], cwd=repo.root) for number in range(16)]

    def collect_garbage():
        while any(writer.poll() is None for writer in writers):
            repo.git("gc", "--quiet", check=False)

    with ThreadPoolExecutor() as pool, api.Project(repo.root) as project:
        collecting, counts = pool.submit(collect_garbage), []
        while not collecting.done():
            counts.append(len(api.list_work(project)))
    assert [writer.returncode for writer in writers] == [0] * 16
    assert counts == sorted(counts)
    repo.git("fsck", "--strict")
    repo.run_json("doctor", "--fix")
    assert list_titles(repo) == sorted(f"{writer} {number}" for writer in range(16) for number in range(each))
