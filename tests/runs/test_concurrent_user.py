"""Changes that the user, git or Charter commands make during a run are never attributed to the run."""

import json
import os
import shlex
import sys

import pytest

from charter import api
from tests.support import CHARTER, build_spec, wait_until

LINES = "".join(f"line {number}\n" for number in range(30))
EDIT = "write('code.py', Path('code.py').read_text().replace('line 3\\n', 'by the run\\n'))"
PAUSE = """
write("../paused", "")
while not Path("../resume").exists():
    time.sleep(0.01)
"""
COMMIT_ALL = "subprocess.run(['git', 'commit', '-qam', 'By the runner'], check=True)"


class PausedRun:
    """A `charter run` on the branch `feature`, whose runner waits between two steps."""

    def __init__(self, repo):
        self.repo = repo
        repo.commit({"code.py": LINES, "notes.txt": LINES, "spec/pay.md": build_spec("Pay"), ".gitignore": ".env\n"})
        self.process = None

    def prepare_work(self, *, before="", after="", options=()):
        self.repo.add_consumer("impl", f"{before}\n{PAUSE}\n{after}", "--select", "auth", *options)
        self.repo.git("branch", "feature")
        self.repo.commit({"teammate.py": "x = 1\n", "code.py": LINES.replace("line 20", "by a teammate")})
        self.repo.git("switch", "--quiet", "feature")
        self.repo.edit_spec(p1="New.")
        return self

    def start(self, *options):
        self.process = self.repo.spawn_cli("run", "--json", *options)
        wait_until(lambda: self.repo.has_path("../paused"))

    def finish(self, code=0):
        self.repo.write("../resume", "")
        stdout, self.stderr = self.process.communicate()
        assert self.process.returncode == code, stdout + self.stderr
        (request,) = json.loads(stdout)
        return self.repo.run_json("request", "show", request["id"])


@pytest.fixture
def paused_run(repo):
    paused = PausedRun(repo)
    yield paused
    if paused.process and paused.process.poll() is None:
        paused.process.kill()
        paused.process.communicate()


def list_changed_lines(request):
    lines = request["patch"].splitlines()
    return [line for line in lines if line[:1] in "+-" and not line.startswith(("+++", "---"))]


@pytest.mark.parametrize(
    "command",
    [
        "rebase --quiet main",
        "merge --quiet --no-edit main",
        "merge --no-commit main",
        "merge --squash main",
        "cherry-pick main",
        "cherry-pick --no-commit main",
        "checkout main -- teammate.py code.py",
        "pull --quiet --rebase . main",
    ],
)
def test_files_that_git_brings_are_not_the_runs(repo, paused_run, command):
    paused_run.prepare_work(after=EDIT).start()
    repo.git(*command.split())
    request = paused_run.finish()
    assert list_changed_lines(request) == ["-line 3", "+by the run"]
    repo.run_json("request", "undo", request["id"])
    assert (repo.read("code.py"), repo.has_path("teammate.py")) == (LINES.replace("line 20", "by a teammate"), True)


def test_a_rebase_with_autostash_keeps_earlier_edits_the_runs(repo, paused_run):
    paused_run.prepare_work(before=EDIT)
    repo.write("notes.txt", "mine\n")
    paused_run.start()
    repo.git("rebase", "--quiet", "--autostash", "main")
    assert list_changed_lines(paused_run.finish()) == ["-line 3", "+by the run"]


@pytest.mark.parametrize("has_reflog", [True, False])
def test_a_commit_by_the_user_is_no_proposal_and_stops_the_runs_commit(repo, paused_run, has_reflog):
    paused_run.prepare_work(before=EDIT)
    if not has_reflog:
        repo.git("config", "core.logAllRefUpdates", "false")
        (repo.root / ".git/logs/HEAD").unlink()
    paused_run.start("--commit")
    repo.write("spec/pay.md", build_spec("Pay", p2="Accept cash."))
    repo.git("commit", "--quiet", "--message", "Accept cash", "spec/pay.md")
    head = repo.git("rev-parse", "HEAD")
    request = paused_run.finish(code=1)
    assert (request["changedPaths"], request["proposalId"], request["runnerCommit"]) == (["code.py"], None, None)
    assert (request["reportStatus"], request["commit"], repo.git("rev-parse", "HEAD")) == ("done", None, head)


def test_a_commit_of_part_of_a_file_leaves_the_rest_to_the_run(repo, paused_run):
    paused_run.prepare_work(after=EDIT).start()
    repo.write("code.py", LINES.replace("line 25", "by the user"))
    repo.git("commit", "--quiet", "--all", "--message", "Mine")
    assert list_changed_lines(paused_run.finish()) == ["-line 3", "+by the run"]


def test_commits_by_the_runner_and_by_the_user_are_distinguished(repo, paused_run):
    paused_run.prepare_work(after=f"{EDIT}; {COMMIT_ALL}").start()
    repo.write("notes.txt", "mine\n")
    repo.git("commit", "--quiet", "--all", "--message", "Mine")
    request = paused_run.finish()
    assert (request["changedPaths"], request["runnerCommit"]) == (["code.py"], repo.git("rev-parse", "HEAD"))


@pytest.mark.parametrize("command", ["reset --soft HEAD~1", "reset --quiet HEAD~1", "commit --quiet --amend -m Other"])
def test_a_move_of_head_that_changes_no_file_changes_no_patch(repo, paused_run, command):
    paused_run.prepare_work(before=EDIT)
    repo.commit({"code.py": LINES.replace("line 25", "by the user")})
    paused_run.start()
    repo.git(*command.split())
    request = paused_run.finish()
    assert (list_changed_lines(request), request["reportStatus"]) == (["-line 3", "+by the run"], "done")


def test_a_switch_to_a_branch_without_the_change_commits_nothing_and_finishes_nothing(repo, paused_run):
    paused_run.prepare_work(after=EDIT).start("--commit")
    repo.git("switch", "--quiet", "main")
    branches = repo.git("show-ref", "--heads")
    request = paused_run.finish(code=1)
    assert (repo.git("show-ref", "--heads"), request["endedBy"]) == (branches, "interrupted")
    assert list_changed_lines(request) == ["-line 3", "+by the run"]


def test_a_switch_to_a_new_branch_finishes_the_work_but_commits_nothing(repo, paused_run):
    paused_run.prepare_work(before=EDIT).start("--commit")
    repo.git("switch", "--quiet", "--create", "other")
    request = paused_run.finish(code=1)
    assert (request["reportStatus"], request["commit"], request["changedPaths"]) == ("done", None, ["code.py"])


def test_a_switch_that_stops_ignoring_a_file_does_not_give_it_to_the_run(repo, paused_run):
    paused_run.prepare_work(after=EDIT)
    repo.git("branch", "unignored", repo.commit({".gitignore": None}))
    repo.git("reset", "--quiet", "--hard", "HEAD~1")
    repo.write(".env", "mine")
    paused_run.start()
    repo.git("switch", "--quiet", "unignored")
    assert paused_run.finish()["changedPaths"] == ["code.py"]


def test_a_stash_of_the_runs_edits_keeps_the_patch_and_queues_the_work(repo, paused_run):
    paused_run.prepare_work(before=f"{EDIT}; write('new.py', 'new\\n')")
    repo.write("notes.txt", "mine\n")
    paused_run.start()
    repo.git("stash", "--include-untracked")
    request = paused_run.finish(code=1)
    assert (request["endedBy"], request["changedPaths"]) == ("interrupted", ["code.py", "new.py"])
    (item,) = repo.list_work("--consumer", "impl")
    assert (item["status"], item["deliveries"][0]["attempts"]) == ("queued", 0)
    repo.run_json("request", "apply", request["id"])
    assert repo.git("status", "--porcelain") == "M code.py\n?? new.py"


def test_a_run_that_repeats_stashed_edits_owns_them(repo, paused_run):
    paused_run.prepare_work(after=EDIT)
    repo.write("code.py", LINES.replace("line 3\n", "by the run\n"))
    repo.git("stash")
    paused_run.start()
    assert paused_run.finish()["changedPaths"] == ["code.py"]


@pytest.mark.parametrize("commands", [["stash -u"], ["reset --hard"], ["stash", "stash pop"], ["stash", "stash apply"]])
def test_the_users_earlier_edits_are_not_the_runs_when_git_moves_them(repo, paused_run, commands):
    paused_run.prepare_work(after=EDIT)
    repo.write("notes.txt", "mine\n")
    repo.write("untracked.txt", "mine\n")
    paused_run.start()
    for command in commands:
        repo.git(*command.split())
    request = paused_run.finish()
    assert (request["changedPaths"], request["displacedPaths"]) == (["code.py"], [])


def test_a_stash_and_pop_keeps_the_runs_edits_its_own(repo, paused_run):
    paused_run.prepare_work(before=EDIT).start()
    repo.git("stash")
    repo.git("stash", "pop")
    request = paused_run.finish()
    assert (request["reportStatus"], request["changedPaths"]) == ("done", ["code.py"])


@pytest.mark.parametrize("verb", ["pop", "apply"])
def test_an_earlier_stash_that_comes_back_is_not_the_runs(repo, paused_run, verb):
    paused_run.prepare_work(before=EDIT)
    repo.write("notes.txt", "mine\n")
    repo.write("untracked.txt", "mine\n")
    repo.git("stash", "--include-untracked")
    paused_run.start()
    repo.git("stash", verb)
    assert paused_run.finish()["changedPaths"] == ["code.py"]


def test_a_stash_in_another_worktree_changes_nothing(repo, paused_run):
    paused_run.prepare_work(before=EDIT)
    repo.git("worktree", "add", "--quiet", "../linked", "main")
    paused_run.start()
    repo.write("../linked/notes.txt", "elsewhere\n")
    repo.git("-C", "../linked", "stash")
    assert paused_run.finish()["changedPaths"] == ["code.py"]


@pytest.mark.parametrize("after", ["", "write('new.py', '1')"])
def test_a_run_whose_edits_were_reset_is_not_done(repo, paused_run, after):
    paused_run.prepare_work(before=EDIT, after=after).start()
    repo.git("reset", "--hard")
    assert paused_run.finish(code=1)["endedBy"] == "interrupted"
    assert [item["status"] for item in repo.list_work("--consumer", "impl")] == ["queued"]


def test_conflict_markers_are_not_the_runs(repo, paused_run):
    paused_run.prepare_work(before="write('new.py', '1')")
    repo.commit({"code.py": LINES.replace("line 20", "by the user")})
    paused_run.start("--commit")
    repo.git("merge", "main", check=False)
    request = paused_run.finish(code=1)
    assert (request["changedPaths"], request["commitRefusal"]) == (["new.py"], "A merge is in progress.")


def test_staging_hides_no_edit_from_the_patch_and_stops_the_commit(repo, paused_run):
    paused_run.prepare_work(before=f"{EDIT}; append('spec/pay.md', 'More.')").start("--commit")
    repo.git("add", "--all")
    request = paused_run.finish(code=1)
    assert (request["changedPaths"], bool(request["proposalId"])) == (["code.py", "spec/pay.md"], True)
    assert (request["commit"], request["commitRefusal"]) == (None, "You staged code.py during the run.")


@pytest.mark.parametrize("commands", [["mv notes.txt moved.txt"], ["mv notes.txt moved.txt", "commit -qm Move"]])
def test_a_renamed_file_keeps_its_uncommitted_edits_the_users(repo, paused_run, commands):
    paused_run.prepare_work(before=EDIT)
    repo.write("notes.txt", f"{LINES}mine\n")
    paused_run.start()
    for command in commands:
        repo.git(*command.split())
    assert paused_run.finish()["changedPaths"] == ["code.py"]
    assert "your changes, and not the run's: moved.txt, notes.txt" in paused_run.stderr


def test_a_file_that_the_runner_rewrote_unchanged_was_not_discarded(repo, paused_run):
    paused_run.prepare_work(
        before=f"write('notes.txt', Path('notes.txt').read_text()); time.sleep(0.1); {EDIT}"
    ).start()
    repo.git("status")
    assert paused_run.finish()["reportStatus"] == "done"


def test_a_run_whose_edits_were_restored_is_not_done(repo, paused_run):
    paused_run.prepare_work(before=EDIT).start()
    repo.git("restore", ".")
    # On a busy machine git can be slower than RESTORE_DURATION.
    os.utime(repo.root / ".git/index", ns=((repo.root / "code.py").stat().st_mtime_ns,) * 2)
    assert paused_run.finish(code=1)["endedBy"] == "interrupted"


def test_what_the_runner_stages_is_the_runs(repo, paused_run):
    paused_run.prepare_work(before="subprocess.run(['git', 'mv', 'code.py', 'moved.py'], check=True)").start("--commit")
    assert paused_run.finish()["changedPaths"] == ["code.py", "moved.py"]
    assert repo.git("status", "--porcelain") == ""


def test_files_that_charter_writes_are_not_the_runs(repo, paused_run):
    paused_run.prepare_work(before=EDIT).start()
    repo.run_json("consumer", "add", "other", "--command", "true", "--select", "pay")
    repo.run_json("consumer", "update", "impl", "--timeout", "5m")
    with api.Project(repo.root) as project:
        source = api.read_source(project, "pay")
        api.write_source(project, "pay", text=f"{source.text}\nTyped in the editor.\n", sha256=source.sha256)
    request = paused_run.finish()
    assert (request["changedPaths"], request["proposalId"]) == (["code.py"], None)
    assert repo.run_json("check")["ok"]


def test_settings_that_the_runner_writes_through_charter_are_the_runs(repo, paused_run):
    command = [*CHARTER, "consumer", "update", "impl", "--command", shlex.join([sys.executable, "-c", "pass"])]
    paused_run.prepare_work(before=f"subprocess.run({command!r})").start()
    proposal_id = paused_run.finish()["proposalId"]
    assert repo.run_json("proposal", "show", proposal_id)["paths"] == [".charter/consumers/impl.yaml"]


def test_a_killed_run_does_not_take_the_users_rebase(repo, paused_run):
    paused_run.prepare_work(before="write('new.py', '1')").start()
    repo.git("rebase", "--quiet", "main")
    paused_run.process.kill()
    paused_run.process.communicate()
    (request,) = repo.run_json("request", "list")
    assert (request["endedBy"], request["changedPaths"]) == ("abandoned", ["new.py"])
