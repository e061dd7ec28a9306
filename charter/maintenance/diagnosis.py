"""The checks of `doctor`: git, the store, hooks, runners and sharing."""

import os
import shlex
import shutil
from collections.abc import Iterator
from typing import Literal

from charter.context import Context
from charter.errors import CharterError
from charter.git import hooks
from charter.git.history import diff_commits
from charter.packets.storage import verify_packet
from charter.project.project import Project
from charter.records.base import Model
from charter.records.consumers import Consumer, get_consumer_path
from charter.records.registry import RECORD_TYPES
from charter.records.runs import Packet
from charter.runs.environment import build_runner_env
from charter.runs.runners import get_adapter
from charter.sharing.facade import get_share_state, get_sharing_client
from charter.store.integrity import REF
from charter.store.local_state import get_default_remote
from charter.text import format_count, format_list, shorten_id

Area = Literal["git", "store", "hooks", "config", "runners", "sharing"]
Level = Literal["ok", "warning", "problem"]
MIN_GIT_VERSION = (2, 34)
MAX_CHECKED_PACKETS = 20
FIX_COMMAND = "charter doctor --fix"


class Finding(Model):
    area: Area
    level: Level
    message: str
    mend: str | None = None


def check_git(project: Project) -> Iterator[Finding]:
    version = project.repo.get_git_version()
    if tuple(map(int, version.split(".")[:2])) < MIN_GIT_VERSION:
        yield Finding("git", "problem", f"git {version} is too old.", "Install git 2.34 or newer.")
    try:
        _ = project.repo.odb
        yield Finding("git", "ok", f"git {version}, and a repository that Charter can open.")
    except CharterError as error:
        yield Finding("git", "problem", error.message, error.hint)


def repair_store(project: Project) -> Iterator[Finding]:
    """Repair the refs and list every loss, since a later run cannot detect them."""
    from charter.maintenance.repair import repair_refs

    damaged_refs, report = repair_refs(project)
    if damaged_refs:
        yield Finding("store", "ok", f"Repaired {' and '.join(damaged_refs)}.")
    if report is None:
        return
    yield Finding("store", "ok", f"Kept {format_count(report.kept_commit_count, 'commit')} of the history of {REF}.")
    losses = {
        "Files that could not be recovered": [path for path, blob in report.lost_files.items() if not blob],
        "Files that were recovered in an earlier version": [path for path, blob in report.lost_files.items() if blob],
        "Paths where the latest writes may be lost, as nothing is left that lists them": report.unverified_paths,
        "Commits lost from `charter log`, with any missing commits directly before them": report.lost_commits,
        "Commits that keep their entry in `charter log` but not their whole diff": report.incomplete_commits,
    }
    for description, names in losses.items():
        if names:
            yield Finding("store", "warning", f"{description}: {', '.join(names)}.")


def check_store(context: Context) -> Iterator[Finding]:
    repo, index = context.repo, context.index
    edits = diff_commits(repo, None, index.tip, [])
    file_count = sum(edit.new.path.endswith(".json") for edit in edits if edit.new)
    record_count = sum(map(index.count, RECORD_TYPES.values()))
    unreadable = [path for path, _ in context.store.list_unreadable()]
    if not index.passes_quick_check() or not record_count <= file_count <= record_count + len(unreadable):
        yield Finding("store", "problem", "The index does not agree with the ref.", FIX_COMMAND)
    elif unreadable:
        yield Finding("store", "problem", f"Records cannot be read: {format_list(unreadable)}.", "Upgrade Charter.")
    else:
        records = format_count(record_count, "record")
        yield Finding("store", "ok", f"{records}, all readable, with every object present.")
    latest_packets = index.find(Packet, last=MAX_CHECKED_PACKETS)
    packets = [packet for packet in latest_packets if context.store.read_attachment(packet, "prompt.md")]
    if failing := [shorten_id(packet.id) for packet in packets if not verify_packet(context.store, packet).ok]:
        message = f"Packets that do not verify, as after a purge: {format_list(failing)}."
        yield Finding("store", "warning", message, f"charter packet verify {failing[0]}")
    if not os.access(repo.common_dir, os.W_OK):
        yield Finding("store", "warning", "The repository is read-only, so Charter can only read.")


def check_hooks(context: Context) -> Iterator[Finding]:
    state = hooks.inspect_hooks(context.repo)
    if state.failure:
        yield Finding("hooks", "problem", f"The last hook failed: {state.failure}", FIX_COMMAND)
    elif state.installed:
        yield Finding("hooks", "ok", "Installed.")
    elif not state.notes:
        yield Finding("hooks", "warning", "Not installed, so commits are synced only by later commands.", FIX_COMMAND)
    yield from (Finding("hooks", "warning", note) for note in state.notes)
    if count := len(context.view.lineage.get_untraced_commits()):
        yield Finding("hooks", "warning", f"Not synced yet: {format_count(count, 'commit')} to specs.", "charter sync")


def check_runners(context: Context) -> Iterator[Finding]:
    active = [consumer for consumer in context.registry.consumers.values() if consumer.status == "active"]
    for consumer in (consumer for consumer in active if consumer.id not in context.registry.load_errors):
        findings = list(_check_runner(context, consumer))
        yield from findings or [Finding("runners", "ok", f"{consumer.id} has what it needs to start.")]
    if not active:
        yield Finding("runners", "warning", "No consumer is active.", "charter consumer starter implement")


def _check_runner(context: Context, consumer: Consumer) -> Iterator[Finding]:
    """Yield the problems in the consumer's runner setup. The runner is not started, so its login is not tested."""
    adapter, hint = get_adapter(consumer), f"Install it, or fix {get_consumer_path(consumer.id)}."
    command = consumer.runner_command or adapter.program
    if not command and not consumer.is_external:
        update_command = f"charter consumer update {consumer.id} --command CMD"
        yield Finding("runners", "problem", f"{consumer.id} has no command.", update_command)
    path = build_runner_env(consumer)["PATH"]
    for program in (shlex.split(line)[0] for line in (command, consumer.verify) if line):
        if not shutil.which(context.repo.root_directory / program if "/" in program else program, path=path):
            fix = f"npm install -g {adapter.package}" if program == adapter.program else hint
            yield Finding("runners", "problem", f"{consumer.id} needs '{program}', which cannot be run here.", fix)
    if unset := [name for name in consumer.secrets if not os.environ.get(name)]:
        message = f"{consumer.id} names secrets that are not set: {format_list(unset)}."
        yield Finding("runners", "warning", message, "Export them.")


def check_sharing(project: Project) -> Iterator[Finding]:
    client = get_sharing_client(project)
    if client is None:
        remote = get_default_remote(project.repo)
        yield Finding("sharing", "ok", "Off.", remote and f"charter init --share {remote}")
        return
    try:
        client.remote.list_advertised_commits()
    except CharterError as error:
        yield Finding("sharing", "problem", error.message, error.hint)
        return
    state = get_share_state(project, client)
    if not state.fetched:
        yield Finding("sharing", "problem", "The team's state was never fetched.", "charter pull")
    elif state.unsent:
        yield Finding("sharing", "warning", f"Not sent yet: {format_count(state.unsent, 'record')}.", "charter push")
    else:
        yield Finding("sharing", "ok", f"{state.remote} answers, and there is nothing to send.")
    yield from (Finding("sharing", "warning", f"{problem.path}: {problem.message}") for problem in state.problems)
