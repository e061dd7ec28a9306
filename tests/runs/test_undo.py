"""`undo`, `reject` and `apply` are atomic and lose no text."""

import os
import shutil
from contextlib import closing

import pytest

from charter.errors import ConflictError, UnavailableError
from charter.git.repository import Repository
from charter.operations.editing import read_source, write_source
from charter.project.project import Project
from charter.store.store import Store
from charter.store.undo_store import scrub_saved_changes
from tests.support import build_spec

LINES = "".join(f"line {number}\n" for number in range(1, 41))
TOKEN = "ghp_" + "a1B2" * 9
REPLACE = """
def replace(path, old, new):
    Path(path).write_bytes(Path(path).read_bytes().replace(old.encode(), new.encode(), 1))
"""
TWO_HUNKS = "replace('a.txt', 'line 10', 'run 10'); replace('a.txt', 'line 30', 'run 30')"
PROPOSE = "append('spec/auth.md', 'Proposed.\\n')"


def start_run(repo, body, *options, uncommitted=None):
    repo.add_consumer("impl", REPLACE + body)
    repo.edit_spec(p1="New.")
    for path, content in (uncommitted or {}).items():
        repo.write(path, content)
    return repo.run_json("run", *options)[0]


def replace_text(repo, path, old, new):
    assert old in repo.read(path)
    repo.write(path, repo.read(path).replace(old, new, 1))


def read_tree(repo):
    files = (file for file in repo.root.rglob("*") if ".git" not in file.relative_to(repo.root).parts)
    return {
        file: os.readlink(file) if file.is_symlink() else (file.stat().st_mode, file.is_file() and file.read_bytes())
        for file in files
    }


def assert_refused(repo, *arguments, code=3):
    expected = read_tree(repo), repo.git("ls-files", "--stage"), repo.get_ref_tip()
    error = repo.run_failing(*arguments, code=code)
    assert (read_tree(repo), repo.git("ls-files", "--stage"), repo.get_ref_tip()) == expected
    return error["message"]


def assert_round_trip(repo, request, path, expected):
    tree = read_tree(repo)
    repo.run_json("request", "undo", request["id"])
    assert (repo.root / path).read_bytes() == expected.encode()
    repo.run_json("request", "apply", request["id"])
    assert read_tree(repo) == tree


@pytest.fixture(params=["committed base", "uncommitted base"])
def two_hunk_run(repo, request):
    """A run with two hunks in a.txt, and the text before it, which may be in no object store."""
    repo.commit({"a.txt": LINES})
    before = LINES if request.param == "committed base" else LINES.replace("line 20", "unstaged 20")
    return start_run(repo, TWO_HUNKS, uncommitted={"a.txt": before}), before


@pytest.mark.parametrize("line", ["line 1\n", "line 6\n", "line 14\n", "line 40\n"])
def test_edits_outside_hunks_are_kept(repo, two_hunk_run, line):
    request, before = two_hunk_run
    replace_text(repo, "a.txt", line, "mine\nmine too\n")
    assert_round_trip(repo, request, "a.txt", before.replace(line, "mine\nmine too\n", 1))


def test_an_edit_inside_a_hunk_is_refused(repo, two_hunk_run):
    replace_text(repo, "a.txt", "run 30", "run 30 and mine")
    assert "a.txt has other edits" in assert_refused(repo, "request", "undo", two_hunk_run[0]["id"])


@pytest.mark.parametrize("verbs", [["undo"], ["apply"], ["undo", "apply"]])
def test_a_partly_undone_patch_is_completed(repo, two_hunk_run, verbs):
    request, before = two_hunk_run
    after = repo.read("a.txt")
    replace_text(repo, "a.txt", "run 10", "line 10")
    for verb in verbs:
        assert repo.run_json("request", verb, request["id"])["modifiedPaths"] == ["a.txt"]
    assert repo.read("a.txt") == (before if verbs[-1] == "undo" else after)


@pytest.mark.parametrize("is_base_committed", [True, False])
def test_a_duplicate_of_a_hunk_is_never_changed(repo, is_base_committed):
    block = "a\nb\nc\n{}\nd\ne\nf\n"
    before = block.format("old") + LINES + block.format("new")
    repo.commit({"a.txt": before if is_base_committed else ""})
    request = start_run(repo, "replace('a.txt', 'old', 'new')", uncommitted={"a.txt": before})
    repo.write("a.txt", "mine\n" * 47 + repo.read("a.txt"))
    if is_base_committed:
        assert_round_trip(repo, request, "a.txt", "mine\n" * 47 + before)
    else:
        assert "several positions" in assert_refused(repo, "request", "undo", request["id"])
    replace_text(repo, "a.txt", "new", "edited")
    assert "a.txt has other edits" in assert_refused(repo, "request", "undo", request["id"])


def test_a_new_file_with_added_text_is_not_deleted(repo):
    request = start_run(repo, "write('a.txt', 'run\\n'); write('b.txt', 'run\\n')")
    repo.write("b.txt", "run\nmine\n")
    assert "b.txt has other edits" in assert_refused(repo, "request", "undo", request["id"])


def test_every_kind_of_file_round_trips(repo):
    names = ["sp ace", 'q"uote', "new\nline", "tab\t", "ünï", "-dash", "[a]*", ":colon", os.fsdecode(b"latin\xe9")]
    (repo.root / "link").symlink_to("old")
    files = dict.fromkeys([*names, "gone", "tool", "to-link", "directory/a", "to-directory", "private"], "no newline")
    repo.commit(files | {"data.bin": bytes(range(256)) * 9, "latin.txt": b"caf\xe9\n", "empty": ""})
    (repo.root / "private").chmod(0o600)
    body = f"""
for name in {[*names, "private"]!a}: append(name, ' still')
for name in ('gone', 'link', 'to-link', 'directory/a', 'to-directory', 'empty'): os.remove(name)
os.rmdir('directory'); os.symlink('spec', 'directory'); write('to-directory/deep/a', '')
os.chmod('tool', 0o755); os.symlink('new', 'link'); os.symlink('tool', 'to-link')
replace('data.bin', 'ABC', 'abc'); replace('latin.txt', 'caf', 'th')
"""
    repo.add_consumer("impl", REPLACE + body)
    repo.edit_spec(p1="New.")
    before = read_tree(repo)
    (request,) = repo.run_json("run")
    after = read_tree(repo)
    for verb, expected in (("undo", before), ("apply", after), ("undo", before)):
        repo.run_text("request", verb, request["id"])
        assert read_tree(repo) == expected


def test_a_mode_change_merges_with_an_edit_and_a_binary_edit_is_refused(repo):
    repo.commit({"tool": "1\n", "data.bin": b"\0old"})
    request = start_run(repo, "os.chmod('tool', 0o755); write('data.bin', '\\0new')")
    repo.write("tool", "mine\n")
    repo.write("data.bin", b"\0mine")
    assert "data.bin" in assert_refused(repo, "request", "undo", request["id"])
    repo.write("data.bin", b"\0new")
    repo.run_json("request", "undo", request["id"])
    assert (repo.read("tool"), os.access(repo.root / "tool", os.X_OK)) == ("mine\n", False)


@pytest.mark.parametrize("conversion", ["none", "autocrlf", "autocrlf after commit", "filter"])
def test_line_endings_and_filters_are_kept(repo, conversion):
    before = LINES.replace("\n", "\r\n")
    repo.git("config", "core.autocrlf", str(conversion == "autocrlf"))
    for direction in ("clean", "smudge"):
        repo.git("config", f"filter.rot13.{direction}", "tr a-z n-za-m")
    repo.commit({"a.txt": before, ".gitattributes": "a.txt filter=rot13\n" * (conversion == "filter")})
    repo.git("config", "core.autocrlf", str("autocrlf" in conversion))
    request = start_run(repo, TWO_HUNKS)
    repo.write("a.txt", b"mine\r\n" + (repo.root / "a.txt").read_bytes())
    assert_round_trip(repo, request, "a.txt", "mine\r\n" + before)


def test_text_that_a_clean_filter_omits_is_kept(repo):
    repo.git("config", "filter.strip.clean", "sed /local/d")
    repo.commit({"a.txt": LINES, ".gitattributes": "a.txt filter=strip\n"})
    request = start_run(repo, TWO_HUNKS)
    repo.write("a.txt", "local note\n" + repo.read("a.txt"))
    assert_round_trip(repo, request, "a.txt", "local note\n" + LINES)


def test_an_executable_bit_that_git_ignores_is_kept(repo):
    repo.git("config", "core.fileMode", "false")
    repo.commit({"a.txt": LINES})
    (repo.root / "a.txt").chmod(0o755)
    assert_round_trip(repo, start_run(repo, TWO_HUNKS), "a.txt", LINES)


def test_apply_restores_what_reject_removed(repo):
    proposal_id = start_run(repo, PROPOSE)["proposalId"]
    replace_text(repo, "spec/auth.md", "New.", "Mine.")
    assert repo.run_json("proposal", "show", proposal_id)["inTree"]
    output = repo.run_text("proposal", "reject", proposal_id)
    assert "spec/auth.md" in output
    assert f"charter proposal apply {proposal_id[:8]}" in output
    assert repo.read("spec/auth.md") == build_spec(p1="Mine.")
    assert repo.run_json("proposal", "apply", proposal_id)["status"] == "applied"
    assert repo.read("spec/auth.md") == build_spec(p1="Mine.") + "Proposed.\n"


def test_a_conflicting_reject_stays_open_until_the_files_are_kept(repo):
    request = start_run(repo, PROPOSE + "; write('a.txt', 'run')")
    replace_text(repo, "spec/auth.md", "Proposed.", "Reworded.")
    assert "spec/auth.md" in assert_refused(repo, "proposal", "reject", request["proposalId"])
    assert "spec/auth.md" in assert_refused(repo, "request", "undo", request["id"])
    assert repo.run_json("proposal", "reject", request["proposalId"], "--keep-files")["status"] == "rejected"
    assert repo.read("spec/auth.md").endswith("Reworded.\n")


def test_undo_and_apply_include_the_open_proposal(repo):
    request = start_run(repo, PROPOSE + "; write('a.txt', 'run')")
    after = read_tree(repo)
    output = repo.run_text("request", "undo", request["id"])
    assert "a.txt, spec/auth.md" in output
    assert f"charter request apply {request['id'][:8]}" in output
    assert repo.git("status", "--porcelain") == ""
    repo.run_json("request", "apply", request["id"])
    assert (read_tree(repo), repo.run_json("proposal", "list")[0]["status"]) == (after, "open")


@pytest.mark.parametrize("leaves_branch", [True, False])
def test_text_identical_to_a_worktree_proposal_is_the_users(repo, leaves_branch):
    request = start_run(repo, PROPOSE + "; write('a.txt', 'run')" * leaves_branch, "--worktree")
    repo.write("spec/auth.md", build_spec(p1="New.") + "Proposed.\n")
    repo.run_json("request", "undo", request["id"])
    assert "No file was changed" in repo.run_text("proposal", "reject", request["proposalId"])
    assert repo.read("spec/auth.md").endswith("Proposed.\n")


def test_staged_changes_are_removed_and_other_staged_edits_stay(repo):
    proposal_id = start_run(repo, PROPOSE + "; write('spec/new.md', '# New\\n')")["proposalId"]
    replace_text(repo, "spec/auth.md", "New.", "Staged.")
    repo.git("add", "--all")
    replace_text(repo, "spec/auth.md", "Staged.", "Unstaged.")
    repo.run_json("proposal", "reject", proposal_id)
    assert repo.git("show", ":spec/auth.md") == build_spec(p1="Staged.").strip()
    assert (repo.read("spec/auth.md"), repo.git("status", "--short")) == (build_spec(p1="Unstaged."), "MM spec/auth.md")


def test_a_staged_edit_inside_a_hunk_is_refused(repo):
    proposal_id = start_run(repo, PROPOSE)["proposalId"]
    replace_text(repo, "spec/auth.md", "Proposed.\n", "Proposed.\nMine.\n")
    repo.git("add", "--all")
    replace_text(repo, "spec/auth.md", "Mine.\n", "")
    assert "is staged" in assert_refused(repo, "proposal", "reject", proposal_id)


def test_undo_of_a_committed_run_leaves_the_index(repo):
    repo.commit({"a.txt": LINES})
    request = start_run(repo, TWO_HUNKS + "; write('b.txt', 'run')", "--commit")
    replace_text(repo, "a.txt", "line 20", "staged")
    repo.git("add", "a.txt")
    index = repo.git("ls-files", "--stage")
    assert "HEAD still has the changes to a.txt, b.txt" in repo.run_text("request", "undo", request["id"])
    assert (repo.read("a.txt"), repo.has_path("b.txt")) == (LINES.replace("line 20", "staged"), False)
    assert repo.git("ls-files", "--stage") == index


def test_the_only_copy_of_a_token_is_kept_outside_the_object_store(repo):
    request = start_run(repo, f"write('config.ini', {TOKEN!r})")
    repo.run_json("request", "undo", request["id"])
    assert not repo.has_path("config.ini")
    repo.run_json("request", "apply", request["id"])
    assert (repo.read("config.ini"), TOKEN.encode() in repo.read_all_objects()) == (TOKEN, False)
    repo.run_json("request", "undo", request["id"])
    with closing(Repository.discover(repo.root)) as repository:
        scrub_saved_changes(repository, lambda content: content.replace(TOKEN.encode(), b"purged"))
    repo.run_json("request", "apply", request["id"])
    assert repo.read("config.ini") == "purged"


def test_files_omitted_from_the_patch_are_never_deleted(repo):
    body = f"write('a.txt', '1'); write('a.bin', '\\0 {TOKEN}'); write('spec/b.bin', '\\0 {TOKEN}')"
    request = start_run(repo, body)
    assert "omits spec/b.bin" in assert_refused(repo, "proposal", "reject", request["proposalId"])
    assert "left unchanged: a.bin, spec/b.bin" in repo.run_text("request", "undo", request["id"])
    assert [repo.has_path(path) for path in ("a.txt", "a.bin", "spec/b.bin")] == [False, True, True]


def test_a_patch_that_is_not_stored_locally_changes_nothing(team):
    request = start_run(team.first, PROPOSE + "; write('a.txt', 'run')", "--commit")
    team.first.git("push", "--quiet")
    team.first.run_json("push")
    clone = team.add_clone("second")
    clone.run_json("pull")
    assert "not stored here" in assert_refused(clone, "request", "undo", request["id"], code=2)
    assert "not stored here" in assert_refused(clone, "proposal", "apply", request["proposalId"], code=2)
    assert clone.run_json("proposal", "reject", request["proposalId"])["modifiedPaths"] == []


@pytest.mark.parametrize("option", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_takes_new_files_and_refuses_absent_ones(repo, option):
    repo.commit({"lib/a.txt": LINES})
    request = start_run(repo, "append('lib/a.txt', 'run\\n'); write('other/new.txt', 'run')", "--worktree")
    repo.git("sparse-checkout", "set", "--cone", option, "spec", ".charter")
    assert "lib/a.txt is outside the sparse checkout" in assert_refused(repo, "request", "apply", request["id"])
    repo.git("sparse-checkout", "add", "lib")
    repo.run_json("request", "apply", request["id"])
    assert repo.read("other/new.txt") == "run"
    assert_round_trip(repo, request, "lib/a.txt", LINES)


def test_a_failed_write_rolls_back_earlier_files(repo):
    request = start_run(repo, "os.remove('README.md'); write('a/b.txt', 'run'); write('z/z.txt', 'run')", "--worktree")
    repo.write("z", "mine")
    assert "z/z.txt cannot be written" in assert_refused(repo, "request", "apply", request["id"], code=4)


def test_nothing_is_written_below_a_symlink(repo):
    request = start_run(repo, "write('lib/a.txt', 'run')")
    shutil.rmtree(repo.root / "lib")
    (repo.root / "lib").symlink_to("spec")
    assert "below a symlink" in assert_refused(repo, "request", "apply", request["id"])


@pytest.mark.parametrize("failure", ["index", "ref"])
def test_a_failure_after_the_files_are_written_rolls_them_back(repo, monkeypatch, failure):
    def fail_commit(*_):
        raise UnavailableError("The disk is full.")

    proposal_id = start_run(repo, PROPOSE)["proposalId"]
    repo.git("add", "--all")
    if failure == "index":
        repo.write(".git/index.lock", "")
    else:
        monkeypatch.setattr(Store, "commit", fail_commit)
    assert assert_refused(repo, "proposal", "reject", proposal_id, code=4)


def test_the_editor_overwrites_neither_unseen_nor_staged_text(repo):
    with Project(repo.root) as project:
        stale_hash = read_source(project, "spec/auth.md").sha256
        repo.write("spec/auth.md", build_spec(p1="Staged."))
        repo.git("add", "--all")
        repo.write("spec/auth.md", build_spec(p1="Unstaged."))
        for sha256 in (stale_hash, None):
            with pytest.raises(ConflictError, match="changed since"):
                write_source(project, "spec/auth.md", text="# Other\n", sha256=sha256)
        source = read_source(project, "spec/auth.md")
        with pytest.raises(ConflictError, match="is staged"):
            write_source(project, "spec/auth.md", text=source.text + "More.\n", sha256=source.sha256, message="Edit")
    assert repo.git("show", ":spec/auth.md") == build_spec(p1="Staged.").strip()
    assert repo.read("spec/auth.md") == build_spec(p1="Unstaged.") + "More.\n"
