"""What git did in a work tree during an interval, read from its reflogs, and which commands a runner started."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from charter.git.repository import Repository
from charter.git.snapshots import get_file_signature

AUTOSTASH_FILES = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")
REFLOG_VERBS = {"switch": "checkout", "stash": "reset"}  # Commands that HEAD's reflog records under another verb.


class ReflogEntry(NamedTuple):
    old: str
    new: str
    timestamp: int
    message: str

    @property
    def verb(self) -> str:
        return self.message.replace(":", " ").partition(" ")[0]


class GitState(msgspec.Struct, frozen=True):
    """The parts of a git directory that git commands change along with the work tree."""

    head: str | None
    branch: str | None
    reflog_size: int
    stashes: dict[str, int]  # Each stash commit, with the time at which it was made. An autostash has the time 0.
    index_signature: str | None
    auto_merge_signature: str | None  # Written by a merge into the work tree. The only trace of `git stash apply`.


def read_git_state(repo: Repository) -> GitState:
    head_file = os.fsdecode((repo.git_dir / "HEAD").read_bytes()).strip()
    stashes = {entry.new: entry.timestamp for entry in _read_reflog(repo.common_dir / "logs/refs/stash")}
    stashes |= {stash: 0 for name in AUTOSTASH_FILES if (stash := _read_file(repo.git_dir / name).decode().strip())}
    reflog = repo.git_dir / "logs/HEAD"
    return GitState(
        head=repo.get_head(),
        branch=head_file.removeprefix("ref: refs/heads/") if head_file.startswith("ref: ") else None,
        reflog_size=reflog.stat().st_size if reflog.exists() else 0,
        stashes=stashes,
        index_signature=get_file_signature(repo.git_dir / "index"),
        auto_merge_signature=get_file_signature(repo.git_dir / "AUTO_MERGE"),
    )


def list_head_moves(repo: Repository, start: GitState, end: GitState) -> list[ReflogEntry]:
    """Return the moves of HEAD between two states. One that the reflog lacks has the time 0 and no message."""
    if (start.head, start.reflog_size) == (end.head, end.reflog_size) or not end.head:
        return []
    unborn = "0" * len(end.head)
    moves, current = [], start.head or unborn
    for entry in _read_reflog(repo.git_dir / "logs/HEAD", start.reflog_size, end.reflog_size):
        if entry.new != unborn:
            moves.append(entry._replace(old=current))
            current = entry.new
    return moves if current == end.head else [*moves, ReflogEntry(current, end.head, 0, "")]


@dataclass
class TracedCommand:
    name: str = ""
    argv: list[str] = field(default_factory=list)
    work_tree: str = ""
    started: float = 0
    ended: float = math.inf

    def was_running_at(self, timestamp: int) -> bool:
        """Return whether the command ran during the second `timestamp`. The value 0 matches any time."""
        return not timestamp or int(self.started) <= timestamp <= self.ended

    def select_moves(self, moves: Sequence[ReflogEntry]) -> list[ReflogEntry]:
        """Return those of `moves` that this command made."""
        verb = REFLOG_VERBS.get(self.name, self.name)
        candidates = [move for move in moves if move.verb == verb and self.was_running_at(move.timestamp)]
        # The reflog has whole seconds, so another process may have committed within the same one.
        by_subject = [move for move in candidates if move.message.partition(": ")[2] in " ".join(self.argv)]
        return by_subject or candidates[-1:] if verb == "commit" else candidates


class _TraceEvent(msgspec.Struct):
    event: str
    sid: str
    time: datetime
    name: str = ""
    argv: list[str] = []
    worktree: str = ""


def build_trace_variables(trace_file: Path) -> dict[str, str]:
    """Return the variables that make git log each command to `trace_file`. They change nothing that git does."""
    return {"GIT_TRACE2_EVENT": str(trace_file), "GIT_TRACE2_EVENT_NESTING": "1"}


def read_traced_commands(repo: Repository, trace_file: Path) -> list[TracedCommand]:
    """Return the commands in `trace_file` that ran in this work tree."""
    commands: defaultdict[str, TracedCommand] = defaultdict(TracedCommand)
    for event in _read_trace(trace_file):
        command = commands[event.sid]
        match event.event:
            case "start":
                command.argv, command.started = event.argv, event.time.timestamp()
            case "def_repo":
                command.work_tree = command.work_tree or event.worktree
            case "cmd_name":
                command.name = event.name
            case "atexit" | "signal":
                command.ended = event.time.timestamp()
    return [command for command in commands.values() if command.work_tree == str(repo.root_directory)]


def _read_trace(trace_file: Path) -> Iterator[_TraceEvent]:
    if not trace_file.exists():
        return
    with trace_file.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            try:
                yield msgspec.json.decode(line, type=_TraceEvent)
            except msgspec.DecodeError:
                continue


def _read_reflog(file: Path, start: int = 0, end: int | None = None) -> Iterator[ReflogEntry]:
    for line in _read_file(file, start, end).decode(errors="replace").split("\n"):
        header, _, message = line.partition("\t")
        match header.split():
            # `git reflog expire` can move the offsets, so the first line may be truncated.
            case [old, new, *_, timestamp, _] if len(old) == len(new) >= 40 and timestamp.isdigit():
                yield ReflogEntry(old, new, int(timestamp), message)


def _read_file(file: Path, start: int = 0, end: int | None = None) -> bytes:
    try:
        with file.open("rb") as source:
            source.seek(start)
            return source.read(-1 if end is None else max(0, end - start))
    except FileNotFoundError:
        return b""
