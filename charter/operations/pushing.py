"""Shares state during a plain `git push`.

The pre-push hook sends the state of the outgoing changes, so that CI never repeats finished work. Their text is sent
only after the remote accepts them. git has no hook for that, so a background process waits for git to exit.
"""

import subprocess
import sys
import time
from contextlib import suppress

import psutil

from charter.errors import ConflictError
from charter.git.history import list_commits
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.sharing.facade import get_sharing_client
from charter.sharing.tables import is_outbox_empty
from charter.text import parse_duration

PUSH_TIMEOUT = 900  # Seconds that the background process waits for git to exit.


@operation
def share_before_push(project: Project, remote: str, url: str, updates: str) -> None:
    """Share the state of the outgoing commits. `updates` is the pre-push hook's stdin."""
    client = get_sharing_client(project)
    repo = project.repo
    if not client or (remote != client.remote.name and url != repo.get_push_url(client.remote.name)):
        return
    git = next((parent for parent in psutil.Process().parents() if parent.name() == "git"), None)
    if git and {"--dry-run", "-n"} & {*git.cmdline()}:
        return
    lines = map(str.split, updates.splitlines())
    pairs = [(fields[1], fields[3]) for fields in lines if len(fields) == 4 and fields[2] != client.remote.ref]
    tips = list(filter(None, (repo.objects.resolve(f"{new}^{{commit}}") for new, _ in pairs if int(new, 16))))
    remote_tips = [*client.remote.list_tracked_commits(), *(old for _, old in pairs if int(old, 16))]
    outgoing = {commit.id for commit in list_commits(repo, remote_tips, *tips)} if tips else set()
    # The user is waiting, so use a timeout. If the ref is contended, the background process sends the rest.
    try:
        client.push_state(outgoing=outgoing, timeout=parse_duration(client.share.timeout))
    except ConflictError as error:
        project.warn(f"Charter's state is not shared yet. {error.message}")
        is_unsent = True
    else:
        is_unsent = not is_outbox_empty(project.store.index)
    if git and tips and is_unsent:
        subprocess.Popen(
            [sys.executable, "-P", "-m", "charter", "hook", "after-push", str(git.pid)],
            cwd=repo.root_directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


@operation
def share_after_push(project: Project, git_pid: int) -> None:
    """Wait for `git_pid` to exit, then send the text of the commits that the remote accepted."""
    with suppress(psutil.Error):
        git = psutil.Process(git_pid)
        deadline = time.monotonic() + PUSH_TIMEOUT
        while git.is_running() and git.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.05)
    if client := get_sharing_client(project):
        client.push_state(query_remote=True)
