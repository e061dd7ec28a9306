"""Separates a run's edits from those that git, Charter's own commands and the user made in the same tree.

The run's patch is the difference between a baseline and the final snapshot. The baseline starts as the first snapshot,
and each edit from another source is merged into it, which removes that edit from the patch.
"""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from charter.git.activity import ReflogEntry, TracedCommand, list_head_moves, read_traced_commands
from charter.git.history import get_empty_tree, list_recent_commits
from charter.git.repository import Repository
from charter.git.scratch import IndexEntry
from charter.git.snapshots import FileEdit, Snapshots
from charter.git.worktree import has_uncommitted_merge, list_unmerged_paths
from charter.git.write_journal import read_journal
from charter.runs.checkpoints import Checkpoint

HEAD_MOVING_COMMANDS = {"am", "checkout", "cherry-pick", "commit", "merge", "rebase", "reset", "revert", "switch"}
INDEX_WRITING_COMMANDS = {"add", "apply", "mv", "read-tree", "restore", "rm", "stash", "update-index"}
DISCARDING_VERBS = ("reset", "checkout")  # Entries of HEAD's reflog whose command can discard uncommitted edits.
SEARCHED_COMMIT_COUNT = 100
RESTORE_DURATION = 0.015
"""Seconds from the last file that `git restore` writes to its write of the index. An editor's refresh is later."""


@dataclass(kw_only=True)
class Attribution:
    before: str
    after: str  # The run's patch is the diff from the tree `before` to this tree.
    user_paths: list[str] = field(default_factory=list)  # Changed during the run, but left out of its patch.
    lost_paths: list[str] = field(default_factory=list)  # Edits removed by a stash, reset, restore or switch.
    runner_moved_head: bool = False
    user_moved_head: bool = False
    user_switched_branch: bool = False
    user_may_have_discarded: bool = False
    user_wrote_index: bool = False


class Attributor:
    def __init__(self, repo: Repository, snapshots: Snapshots, before: str, start: Checkpoint, end: Checkpoint) -> None:
        """`before` is `start.tree` without the edits of the run's earlier attempts."""
        self._repo = repo
        self._snapshots = snapshots
        self._before = before
        self._start = start
        self._end = end
        self._changed = {edit.path: edit for edit in snapshots.diff_trees(before, end.tree)}
        self._baseline = {path: edit.old for path, edit in self._changed.items()}

    def attribute_edits(self, trace_file: Path, written_paths: set[str] | None) -> Attribution:
        """`trace_file` has the runner's git commands. `written_paths` are all the files that it wrote, if known."""
        start, end = self._start.git_state, self._end.git_state
        commands = read_traced_commands(self._repo, trace_file) if start != end else []
        moves = list_head_moves(self._repo, start, end)
        runner_moves = _select_runner_moves(commands, moves)
        user_moves = [move for move in moves if move not in runner_moves]

        for edit in read_journal(self._snapshots.directory)[self._start.journal_length :]:
            self._exclude_edit(edit, is_certain=True)
        for is_runner_move, group in groupby(moves, runner_moves.__contains__):
            if not is_runner_move:
                self._exclude_moves(list(group))
        new_stashes = self._exclude_stashes([command for command in commands if command.name == "stash"])
        runner_staged = any(command.name in HEAD_MOVING_COMMANDS | INDEX_WRITING_COMMANDS for command in commands)
        user_wrote_index = start.index_signature != end.index_signature and not runner_staged
        if user_wrote_index:
            self._exclude_staged()

        stashed = {path: version for stash in new_stashes for path, version in self._find_stashed_edits(stash)}
        may_have_discarded = any(move.verb in DISCARDING_VERBS for move in user_moves)
        lost_paths = set(stashed)
        if may_have_discarded:
            lost_paths.update(self._find_discarded_paths(user_moves, self._start.timestamp))
        elif user_wrote_index:
            # `git restore` leaves no reflog entry, but writes the index directly after the files.
            index_time = (self._repo.git_dir / "index").stat().st_mtime
            earliest = max(index_time - RESTORE_DURATION, self._start.timestamp)
            lost_paths.update(self._find_discarded_paths(user_moves, earliest, index_time))
        if written_paths is not None:
            earlier_edits = self._snapshots.diff_trees(self._before, self._start.tree)
            own_paths = written_paths | {edit.path for edit in earlier_edits}
            self._baseline |= {path: edit.new for path, edit in self._changed.items() if path not in own_paths}
            lost_paths &= own_paths
        excluded = {path: version for path, version in self._baseline.items() if version != self._changed[path].old}
        restored = {path: version for path, version in stashed.items() if path in lost_paths}
        return Attribution(
            before=self._snapshots.replace_files(self._before, excluded),
            after=self._snapshots.replace_files(self._end.tree, restored),
            user_paths=[path for path, version in excluded.items() if version == self._changed[path].new],
            lost_paths=sorted(lost_paths),
            runner_moved_head=bool(runner_moves) and start.head != end.head,
            user_moved_head=any(move.old != move.new for move in user_moves) and start.head != end.head,
            user_switched_branch=start.branch != end.branch and not any(m.verb == "checkout" for m in runner_moves),
            user_wrote_index=user_wrote_index,
            user_may_have_discarded=may_have_discarded and written_paths is None,
        )

    def _exclude_edit(self, edit: FileEdit, *, is_certain: bool = False) -> None:
        """Merge `edit` into the baseline if the final tree contains it, or if it `is_certain` to have been applied."""
        if edit.path not in self._changed:
            return
        current, final = self._baseline[edit.path], self._changed[edit.path].new
        merged = self._snapshots.merge_versions(edit.old, current, edit.new, prefer="theirs")
        if (
            merged in (current, final)
            or (is_certain and current == edit.old)
            or self._count_differences(merged, final) <= self._count_differences(current, final)
        ):
            self._baseline[edit.path] = merged

    def _exclude_moves(self, moves: list[ReflogEntry]) -> None:
        """Exclude what consecutive moves of HEAD brought into the tree, or discarded from it."""
        old, new = self._resolve_tree(moves[0].old), moves[-1].new
        verbs = {move.verb for move in moves}
        # `git reset --soft` and `--mixed` move HEAD without changing any file.
        edits = self._snapshots.diff_trees(old, new)
        self._exclude_renames(edits)
        for edit in edits:
            self._exclude_edit(edit, is_certain="reset" not in verbs)
        if self._changed and verbs.intersection(DISCARDING_VERBS):
            for edit in self._snapshots.diff_trees(self._before, old):
                # The run itself may have deleted an untracked file, which a reset leaves alone.
                if edit.new:
                    self._exclude_edit(edit)

    def _exclude_stashes(self, runner_commands: list[TracedCommand]) -> list[str]:
        """Exclude what the user stashed or unstashed, and return the stashes that the user made."""
        start, end = self._start.git_state, self._end.git_state
        is_any_applied = start.auto_merge_signature != end.auto_merge_signature
        if not any({"pop", "apply"}.intersection(command.argv) for command in runner_commands):
            for stash in start.stashes:
                if (is_any_applied or stash not in end.stashes) and self._repo.objects.resolve(stash):
                    for edit in self._list_stash_edits(stash):
                        self._exclude_edit(edit)
        new_stashes = [
            stash
            for stash, timestamp in end.stashes.items()
            if stash not in start.stashes
            and not any(command.was_running_at(timestamp) for command in runner_commands)
            and self._is_from_this_tree(stash)
        ]
        for stash in new_stashes:
            for edit in self._list_stash_edits(stash):
                self._exclude_edit(FileEdit(edit.path, edit.new, edit.old))
        return new_stashes

    def _exclude_staged(self) -> None:
        """Exclude what git brought through the index: a merge, a file from another commit, or a rename.

        Content that the user staged with `git add` can be the run's, and so stays in the patch.
        """
        if not (self._changed and (head := self._end.git_state.head)):
            return
        unmerged_paths, is_merge = list_unmerged_paths(self._repo), has_uncommitted_merge(self._repo)
        edits = self._snapshots.diff_index(head)
        commits = list_recent_commits(self._repo, SEARCHED_COMMIT_COUNT) if edits else []
        self._exclude_renames(edits)
        for edit in edits:
            if edit.path in unmerged_paths and edit.path in self._changed:
                self._baseline[edit.path] = self._changed[edit.path].new
            elif is_merge or (edit.path in self._changed and self._is_in_any_commit(edit, commits)):
                self._exclude_edit(edit)

    def _exclude_renames(self, edits: list[FileEdit]) -> None:
        """Exclude each rename among `edits`. The file's uncommitted edits move with it."""
        old_paths = {edit.old: edit.path for edit in edits if not edit.new and edit.path in self._changed}
        for edit in edits:
            if not edit.old and (old_path := old_paths.get(edit.new)):
                self._exclude_edit(FileEdit(edit.path, None, self._baseline[old_path]))
                self._exclude_edit(FileEdit(old_path, edit.new, None))

    def _find_stashed_edits(self, stash: str) -> Iterator[tuple[str, IndexEntry | None]]:
        """Yield each file whose edits from during the run are only in `stash`, with those edits restored."""
        edits = self._list_stash_edits(stash)
        paths = [edit.path for edit in edits]
        trees = (self._resolve_tree(self._start.git_state.head), self._before, self._end.tree)
        committed, initial, final = (self._snapshots.list_files(tree, paths) if paths else {} for tree in trees)
        merge = self._snapshots.merge_versions
        for path, stash_base, stashed in edits:
            without_run = merge(committed.get(path), initial.get(path), stash_base, prefer="ours")
            restored = merge(without_run, final.get(path), stashed, prefer="ours")
            if restored != final.get(path):
                yield path, restored

    def _find_discarded_paths(
        self, user_moves: list[ReflogEntry], earliest: float, latest: float = math.inf
    ) -> Iterator[str]:
        """Yield the committed files that were rewritten between two times, and yet have their first content.

        git rewrites a file only if a move of HEAD changes it, or to discard its uncommitted edits.
        """
        skipped = {*self._changed}
        for old, new in [(self._start.git_state.head, self._before), *(move[:2] for move in user_moves)]:
            skipped.update(edit.path for edit in self._snapshots.diff_trees(self._resolve_tree(old), new))
        for path in self._snapshots.list_files(self._end.tree).keys() - skipped:
            file = self._repo.root_directory / path
            if os.path.lexists(file) and earliest < file.lstat().st_mtime <= latest:
                yield path

    def _list_stash_edits(self, stash: str) -> list[FileEdit]:
        edits = self._snapshots.diff_trees(f"{stash}^1", stash)
        if untracked := self._repo.objects.resolve(f"{stash}^3"):
            edits += [FileEdit(path, None, version) for path, version in self._snapshots.list_files(untracked).items()]
        return edits

    def _is_from_this_tree(self, stash: str) -> bool:
        """Return whether the subject of `stash` names this tree's branch. All worktrees share one stash list."""
        subject = self._repo.objects.read(stash).partition(b"\n\n")[2].decode(errors="replace").partition(":")[0]
        branches = (self._start.git_state.branch, self._end.git_state.branch)
        return subject.endswith(tuple(f" {branch or '(no branch)'}" for branch in branches))

    def _is_in_any_commit(self, edit: FileEdit, commits: list[str]) -> bool:
        resolve = self._repo.objects.resolve
        return edit.new is not None and any(resolve(f"{commit}:{edit.path}") == edit.after for commit in commits)

    def _resolve_tree(self, commit: str | None) -> str:
        return commit if commit and commit.strip("0") else get_empty_tree(self._repo)

    def _count_differences(self, left: IndexEntry | None, right: IndexEntry | None) -> int:
        """Count the lines that only one version has, and one more if their modes differ."""
        lines = Counter(self._snapshots.read_version(left).splitlines())
        lines.subtract(self._snapshots.read_version(right).splitlines())
        return sum(map(abs, lines.values())) + ((left and left.mode) != (right and right.mode))


def _select_runner_moves(commands: Iterable[TracedCommand], moves: list[ReflogEntry]) -> set[ReflogEntry]:
    runner_moves: set[ReflogEntry] = set()
    for command in commands:
        runner_moves.update(command.select_moves(moves))
        if command.name in HEAD_MOVING_COMMANDS:
            runner_moves.update(move for move in moves if not move.timestamp)
    return runner_moves
