"""Runs in repositories with sparse checkouts, submodules, ignored files, hooks and commit conventions."""

import os
import shlex
import subprocess
import sys
import venv

import pytest

from charter.runs.commit_messages import SubjectFields, format_subject, infer_subject
from tests.support import CHARTER, Repo, build_spec

TOKEN = "ghp_" + "a1B2" * 9
WRITE_CODE = "write('code.py', 'x=1\\n')"
FIELDS = SubjectFields(title="Auth", document="api/auth", consumer="impl", request="3f9a")


def prepare_run(repo, body, *options, config=""):
    if config:
        repo.commit({".charter/config.yaml": repo.read(".charter/config.yaml") + config})
    repo.add_consumer("impl", body, "--max-attempts", "1", *options)
    repo.edit_spec(p1="New.")


def list_committed_files(repo, commit):
    return repo.git("show", "--format=", "--name-only", commit).split("\n")


def install_hook(repo, name, script):
    repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
    (repo.root / ".git/hooks" / name).chmod(0o755)


@pytest.mark.parametrize("option", ["--commit", "--worktree"])
@pytest.mark.parametrize("index_option", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_keeps_files_outside_its_cone(repo, option, index_option):
    repo.commit({"other/hidden.txt": "1", "other/edited.txt": "1"})
    prepare_run(repo, "write('migrations/001.sql', 'new'); write('other/edited.txt', '2')")
    repo.git("sparse-checkout", "set", "--cone", index_option, "spec", ".charter")
    (request,) = repo.run_json("run", option)
    assert list_committed_files(repo, request["commit"]) == ["migrations/001.sql", "other/edited.txt"]


@pytest.mark.parametrize("option", ["--commit", "--worktree"])
def test_inherited_git_variables_do_not_redirect_a_run(repo, option):
    prepare_run(repo, "append('README.md', 'More.\\n')")
    other = Repo.create(repo.root.parent / "other")
    other.commit({"a": "1"})
    other_state = other.read_all_objects(), (other.root / ".git/index").read_bytes()
    variables = {
        "GIT_DIR": other.root / ".git",
        "GIT_WORK_TREE": other.root,
        "GIT_INDEX_FILE": other.root / ".git/index",
        "GIT_OBJECT_DIRECTORY": other.root / ".git/objects",
        "GIT_COMMON_DIR": other.root / ".git",
        "GIT_GLOB_PATHSPECS": 1,
        "GIT_DIFF_OPTS": "-u0",
        "GIT_AUTHOR_NAME": "Author of another commit",
    }
    process = repo.spawn_cli("run", option, env=os.environ | {name: str(value) for name, value in variables.items()})
    assert process.wait() == 0, process.communicate()
    process.communicate()
    request = repo.run_json("request", "show", repo.run_json("request", "list")[0]["id"])
    assert " A project.\n+More." in request["patch"]
    assert repo.git("log", "-1", "--format=%an", request["commit"]) == "Tester"
    assert (other.read_all_objects(), (other.root / ".git/index").read_bytes()) == other_state


def test_a_work_tree_without_a_git_entry_is_found_through_the_variables(repo):
    prepare_run(repo, WRITE_CODE)
    git_dir = (repo.root / ".git").rename(repo.root.parent / "separate.git")
    env = os.environ | {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(repo.root)}
    for option in ("--worktree", "--commit"):
        subprocess.run([*CHARTER, "work", "add", "Task", "--for", "impl"], cwd=repo.root, env=env, check=True)
        subprocess.run([*CHARTER, "run", option], cwd=repo.root, env=env, check=True)
    assert repo.git(f"--git-dir={git_dir}", "show", "main:code.py") == "x=1"


@pytest.mark.parametrize("option", ["--commit", "--worktree"])
@pytest.mark.parametrize("content", [f"key = '{TOKEN}'", f"\0{TOKEN}", f"KEY_{TOKEN}"])
def test_a_file_with_a_new_token_is_left_out_of_the_commit(repo, option, content):
    prepare_run(repo, f"{WRITE_CODE}; write('keys.py', {content!r})")
    (request,) = repo.run_json("run", option, code=1)
    assert (list_committed_files(repo, request["commit"]), "keys.py" in request["commitRefusal"]) == (["code.py"], True)
    assert TOKEN.encode() not in repo.read_all_objects()
    repo.run_json("request", "apply", request["id"])
    assert repo.read("keys.py") == content


def test_a_second_token_in_a_file_is_new_but_a_moved_one_is_not(repo):
    repo.commit({"moved.py": f"{TOKEN}\n", "extended.py": f"{TOKEN}\n"})
    prepare_run(repo, f"os.rename('moved.py', 'renamed.py'); append('extended.py', {TOKEN.replace('a', 'c')!r})")
    (request,) = repo.run_json("run", "--commit", code=1)
    assert repo.git("status", "--porcelain") == "M extended.py"
    assert request["commitRefusal"] == "The run wrote a secret or a token into extended.py."


def test_a_hook_that_reformats_and_fails_gets_one_more_try(repo):
    prepare_run(repo, WRITE_CODE)
    install_hook(repo, "pre-commit", "grep -q ' = ' code.py || { echo 'x = 1' >code.py; exit 1; }")
    (request,) = repo.run_json("run", "--commit")
    assert (repo.git("show", "HEAD:code.py"), repo.git("status", "--porcelain")) == ("x = 1", "")
    repo.run_json("request", "undo", request["id"])
    assert not repo.has_path("code.py")


@pytest.mark.parametrize(("script", "call_count"), [("echo more >>code.py", 2), ("true", 1)])
def test_a_hook_that_keeps_failing_is_shown_and_logged(repo, script, call_count):
    prepare_run(repo, WRITE_CODE)
    install_hook(repo, "pre-commit", f"echo call >>../calls; {script}; echo 'the offending line'; exit 1")
    assert "the offending line" in repo.run_text("run", "--commit", code=1)
    (request,) = repo.run_json("request", "list")
    assert (repo.read("../calls").count("call"), repo.git("status", "--porcelain")) == (call_count, "?? code.py")
    assert "offending" not in request["commitRefusal"]
    assert "the offending line" in repo.run_text("request", "logs", request["id"])


@pytest.mark.parametrize("command", ["add --update", "add --all"])
def test_a_hook_that_formats_and_stages_adds_no_other_file(repo, command):
    prepare_run(repo, f"{WRITE_CODE}; write('keys.py', {TOKEN!r})")
    install_hook(repo, "pre-commit", f"echo 'x = 1' >code.py; git {command}")
    repo.write("README.md", "Mine.\n")
    (request,) = repo.run_json("run", "--commit", code=1)
    assert (list_committed_files(repo, "HEAD"), repo.git("show", "HEAD:code.py")) == (["code.py"], "x = 1")
    assert (request["commit"], repo.git("status", "--porcelain")) == (
        repo.git("rev-parse", "HEAD"),
        "M README.md\n?? keys.py",
    )


def test_an_edit_to_an_assume_unchanged_file_is_committed(repo):
    prepare_run(repo, "append('README.md', 'More.')")
    repo.git("update-index", "--assume-unchanged", "README.md")
    assert list_committed_files(repo, repo.run_json("run", "--commit")[0]["commit"]) == ["README.md"]


def test_no_hook_runs_for_a_worktree_run(repo):
    prepare_run(repo, WRITE_CODE)
    marker = repo.root.parent / "hook-ran"
    # git before 2.54 ignores these settings, and runs only the files.
    repo.git("config", "hook.note.command", f"touch {marker}; true")
    for event in ("pre-commit", "commit-msg", "post-commit", "post-checkout", "reference-transaction"):
        repo.git("config", "--add", "hook.note.event", event)
        install_hook(repo, event, f"touch {marker}")
    (request,) = repo.run_json("run", "--worktree")
    assert (list_committed_files(repo, request["branch"]), marker.exists()) == (["code.py"], False)


@pytest.mark.parametrize("option", ["--commit", "--worktree"])
def test_the_subject_and_the_sign_off_follow_the_config(repo, option):
    prepare_run(repo, WRITE_CODE, config='commit:\n  subject: "feat({document}): {title}"\n  signoff: true\n')
    (request,) = repo.run_json("run", option)
    assert repo.git("log", "-1", "--format=%s", request["commit"]) == "feat(auth): Auth"
    trailers = repo.git("log", "-1", "--format=%(trailers)", request["commit"]).split("\n")
    assert (trailers[0], trailers[-1]) == ("Charter-Consumer: impl", "Signed-off-by: Tester <tester@example.com>")


@pytest.mark.parametrize("template", ["{titel}", "{title", "{title.__class__}", "{}"])
def test_an_unknown_placeholder_is_refused(repo, template):
    repo.write(".charter/config.yaml", f"commit:\n  subject: '{template}'\n")
    assert "Use any of {title}, {document}" in repo.run_failing("run")["message"]


def test_a_template_drops_an_empty_scope_and_forge_syntax():
    fields = FIELDS._replace(title="Fix #1 for @all [skip ci]\nCharter-Request: x", document="")
    assert format_subject("feat({document}): {title}", fields) == "feat: Fix 1 for all skip ci Charter-Request: x"


@pytest.mark.parametrize(
    ("subjects", "paths", "branch", "expected"),
    [
        ([], ["a.py"], "main", "impl: Auth"),
        (["net: fix a leak", "mm: add a flag"], ["a.py"], "main", "impl: Auth"),
        (["fix: a leak", "Initial commit"], ["a.py", "tests/test_a.py"], "main", "feat: implement Auth"),
        (["fix: A leak"], ["docs/a.md"], "main", "docs: Document Auth"),
        (["fix(ui): a", "feat(ui): b", "fix(db)!: c"], ["a.spec.ts"], "main", "test(ui): test Auth"),
        (["fix(auth): a", "feat: b"], ["a.py"], "main", "feat(auth): implement Auth"),
        (["PAY-12: Fix a leak", "PAY-9: Add a flag"], ["a.py"], "PAY-40-lockout", "PAY-40: Implement Auth"),
        (["[PAY-12] fix a leak"], ["a.py"], None, "[PAY-12] implement Auth"),
        (["Fix a leak"] * 5, ["a.py"], "main", "Implement Auth"),
    ],
)
def test_the_subject_follows_the_history(subjects, paths, branch, expected):
    assert infer_subject(FIELDS, paths, subjects, branch) == expected


def test_a_worktree_gets_the_ignored_files_that_worktreeinclude_names(repo):
    repo.commit({".gitignore": ".env*\ncerts/\n", ".worktreeinclude": ".env\r\ncerts/\r\nnotes.txt\r\n"})
    body = "print(*sorted(map(str, Path().rglob('*')))); write('.gitignore', ''); append('.env', 'more')"
    prepare_run(repo, body)
    for path in (".env", ".env.other", "certs/deep/a.pem", "notes.txt"):
        repo.write(path, "mine")
    (request,) = repo.run_json("run", "--worktree")
    paths = set(repo.run_text("request", "logs", request["id"]).split())
    assert paths & {".env", ".env.other", "certs/deep/a.pem", "notes.txt"} == {".env", "certs/deep/a.pem"}
    assert (request["changedPaths"], repo.read(".env")) == ([".gitignore"], "mine")


def test_set_up_runs_first_and_its_files_are_not_the_runs(repo):
    config = "worktree:\n  setup: mkdir deps && echo installed >deps/lib\n"
    prepare_run(repo, "write('code.py', Path('deps/lib').read_text())", config=config)
    (request,) = repo.run_json("run", "--worktree")
    assert (list_committed_files(repo, request["branch"]), repo.has_path("deps")) == (["code.py"], False)


@pytest.mark.parametrize("command", ["echo no registry; exit 7", "echo no registry; sleep 60"])
def test_a_failed_set_up_blocks_the_request_and_uses_no_attempt(repo, command):
    prepare_run(repo, WRITE_CODE, "--timeout", "2s", config=f"worktree:\n  setup: {command}\n")
    (request,) = repo.run_json("run", "--worktree", code=1)
    assert (request["status"], "`worktree.setup`" in request["resultText"]) == ("blocked", True)
    assert [(item["status"], item["deliveries"][0]["attempts"]) for item in repo.list_work()] == [("queued", 0)]
    assert repo.run_text("request", "logs", request["id"]) == "no registry\n"
    assert len(repo.git("worktree", "list").split("\n")) == 1


def test_verify_in_a_worktree_imports_the_worktrees_code_under_an_editable_install(repo):
    repo.commit({"src/app.py": "LIMIT = 5\n", ".gitignore": ".venv\n__pycache__\n"})
    venv.create(repo.root / ".venv", symlinks=True)
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    repo.write(f".venv/lib/{version}/site-packages/_editable_impl_app.pth", f"{repo.root / 'src'}\n")
    verify = shlex.join([str(repo.root / ".venv/bin/python"), "-c", "import app; assert app.LIMIT == 3"])
    prepare_run(repo, "write('src/app.py', 'LIMIT = 3\\n')", "--verify", verify)
    assert repo.run_json("run", "--worktree")[0]["verify"]["passed"]


@pytest.fixture
def submodule(repo):
    """The submodule `lib`, with the submodule `lib/inner`. Neither of their URLs is reachable."""
    inner, outer = (Repo.create(repo.root.parent / name) for name in ("inner", "outer"))
    inner.commit({"inner.txt": "inner"})
    options = ("-c", "protocol.file.allow=always", "submodule")
    outer.git(*options, "add", "--quiet", str(inner.root), "inner")
    outer.commit({"outer.txt": "outer"})
    repo.git(*options, "add", "--quiet", str(outer.root), "lib")
    repo.git(*options, "update", "--quiet", "--init", "--recursive")
    repo.commit({"spec/auth.md": build_spec()})
    for source in (inner, outer):
        source.root.rename(source.root.with_suffix(".gone"))


def test_a_worktree_has_its_submodules(repo, submodule):
    prepare_run(repo, "write('code.py', Path('lib/outer.txt').read_text() + Path('lib/inner/inner.txt').read_text())")
    config = repo.read(".git/config")
    (request,) = repo.run_json("run", "--worktree")
    assert repo.git("show", f"{request['branch']}:code.py") == "outerinner"
    assert (list_committed_files(repo, request["branch"]), repo.read(".git/config")) == (["code.py"], config)
    assert (repo.git("status", "--porcelain"), repo.git("-C", "lib", "status", "--porcelain")) == ("", "")


def test_a_worktree_run_that_edits_a_submodule_is_not_done(repo, submodule):
    prepare_run(repo, "write('lib/outer.txt', 'edited')")
    (request,) = repo.run_json("run", "--worktree", code=1)
    assert (request["status"], "the submodule lib" in request["resultText"]) == ("blocked", True)


def test_a_commit_that_lacks_an_edited_submodule_reports_it(repo, submodule):
    prepare_run(repo, f"{WRITE_CODE}; write('lib/outer.txt', 'edited')")
    (request,) = repo.run_json("run", "--commit", code=1)
    assert (list_committed_files(repo, "HEAD"), "submodule lib" in request["commitRefusal"]) == (["code.py"], True)


def test_a_submodule_that_the_user_lacks_and_that_cannot_be_fetched_stays_empty(repo, submodule):
    repo.git("submodule", "deinit", "--force", "lib")
    prepare_run(repo, "write('code.py', str(os.listdir('lib')))")
    (request,) = repo.run_json("run", "--worktree")
    assert repo.git("show", f"{request['branch']}:code.py") == "[]"
