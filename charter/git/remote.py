"""Fetches and pushes one remote ref with the user's git and credentials, under a timeout."""

import re
import signal
import sys
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from subprocess import DEVNULL, Popen

from charter.errors import UnavailableError
from charter.git.environment import build_git_environment
from charter.git.repository import Repository
from charter.text import to_single_line

PUSH_RACE_PATTERN = re.compile(
    r"\[rejected\]|cannot lock ref|failed to (lock|update ref)|incorrect old value|reference already exists",
    re.IGNORECASE,
)
MAX_REJECTIONS_PER_TIP = 8  # A lost race moves the ref, so more rejections have another cause, such as a stale lock.
FETCH_OPTIONS = (
    "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-auto-maintenance", "--no-recurse-submodules",
    "--refmap=",
    # A partial clone would otherwise fetch the records' trees without their blobs.
    "--no-filter",
)  # fmt: skip
PUSH_OPTIONS = ("--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")


class RemoteError(UnavailableError):
    """The remote is unreachable or rejects the request."""

    default_code = "remote"


class UnresolvedDeltaError(RemoteError):
    """A fetched pack refers to objects that this clone lacks."""


class Remote:
    def __init__(self, repo: Repository, name: str, ref: str, tracking_ref: str, timeout: float) -> None:
        self._repo = repo
        self._timeout = timeout
        self.name = name
        self.ref = ref
        self.tracking_ref = tracking_ref
        self._rejections: Counter[str | None] = Counter()

    def fetch(self) -> str | None:
        """Fetch the ref and return its commit, or None if the remote has no such ref."""
        # Only Charter writes the tracking ref, one process at a time, so any lock on it is stale.
        (self._repo.common_dir / f"{self.tracking_ref}.lock").unlink(missing_ok=True)
        # Offering only this ref keeps the negotiation short, regardless of the number of branches.
        tip = self._repo.objects.resolve(self.tracking_ref)
        no_negotiation = ("-c", "fetch.negotiationAlgorithm=noop", "fetch")
        negotiation = ("fetch", f"--negotiation-tip={tip}") if tip else no_negotiation
        fetch = (*negotiation, *FETCH_OPTIONS, "--", self.name, f"+{self.ref}:{self.tracking_ref}")
        code, output = self._run_git(*fetch)
        if code and "cannot lock ref" in output:
            # The orphaned fetch of a killed Charter process updated the tracking ref concurrently.
            code, output = self._run_git(*fetch)
        if code == 0:
            return self._repo.objects.resolve(self.tracking_ref)
        if "couldn't find remote ref" in output:
            return None
        raise self._build_connection_error(output)

    def push(self, commit: str, *, replacing: str | None = None) -> bool:
        """Fast-forward the ref to `commit`, or overwrite `replacing`. Return False if another clone moved it first."""
        lease = [f"--force-with-lease={self.ref}:{replacing}"] if replacing else []
        mirror_off = ("-c", f"remote.{self.name}.mirror=false")
        refspec = f"{commit}:{self.ref}"
        code, output = self._run_git(*mirror_off, "push", *PUSH_OPTIONS, *lease, "--", self.name, refspec)
        if code == 0:
            self._repo.odb.set_ref(self.tracking_ref, commit)
            return True
        if PUSH_RACE_PATTERN.search(output) and "permission denied" not in output.lower():
            parent = self._repo.objects.resolve(f"{commit}^")
            self._rejections[parent] += 1
            if self._rejections[parent] < MAX_REJECTIONS_PER_TIP:
                return False
            hint = "No other clone updated the ref. Check the remote for a stale lock file."
        else:
            hint = "Check that you have push permission. Fetching does not need it."
            if not self.ref.startswith("refs/heads/"):
                hint += " If the host takes only branches, set `share.ref` to refs/heads/charter-state."
        message = f"{self.name} did not accept {self.ref}: {_summarize_output(output)}"
        raise RemoteError(message, hint, code="push-refused")

    def list_advertised_commits(self) -> list[str]:
        """Return the commits that the remote's other refs point to and that are present in this clone."""
        code, output = self._run_git("ls-remote", "--quiet", "--", self.name)
        if code:
            raise self._build_connection_error(output)
        refs = re.findall(r"^([0-9a-f]{40,})\t(\S+)$", output, re.MULTILINE)
        present_oids = filter(self._repo.odb.has_object, {oid for oid, ref in refs if ref != self.ref})
        commits = {self._repo.objects.resolve(f"{oid}^{{commit}}") for oid in present_oids}
        return sorted(filter(None, commits))

    def list_tracked_commits(self) -> list[str]:
        """Return the tips of the remote-tracking branches. git updates them only on a fetch or an accepted push."""
        lines = self._repo.run_git("for-each-ref", "--format=%(objectname) %(refname)", f"refs/remotes/{self.name}/")
        state_ref = f"refs/remotes/{self.name}/{self.ref.removeprefix('refs/heads/')}"
        return sorted({oid for oid, ref in map(str.split, lines.splitlines()) if ref != state_ref})

    def _run_git(self, *args: str) -> tuple[int, str]:
        env = build_git_environment(self._repo.root_directory, {"LC_ALL": "C", "LANGUAGE": "C"})
        if not sys.stderr.isatty():
            env["GIT_TERMINAL_PROMPT"] = "0"
        # A file instead of a pipe, which ssh can hold open after git has exited.
        with tempfile.TemporaryFile() as output:
            command, directory = ["git", *args], self._repo.root_directory
            process = Popen(command, cwd=directory, env=env, stdin=DEVNULL, stdout=output, stderr=output)
            timer = threading.Timer(self._timeout, _kill_process_tree, [process.pid])
            timer.start()
            try:
                code = process.wait()
                timed_out = timer.finished.is_set() or code == -signal.SIGKILL
            finally:
                timer.cancel()
            if code and timed_out:
                hint = "Check the network, or raise `share.timeout`."
                raise RemoteError(f"{self.name} did not answer within {self._timeout:g} s.", hint)
            output.seek(0)
            return code, output.read().decode(errors="replace")

    def _build_connection_error(self, output: str) -> RemoteError:
        if self._repo.get_remote_url(self.name) is None:
            hint = f"Add it with `git remote add {self.name} URL`."
            return RemoteError(f"This clone has no remote named '{self.name}'.", hint)
        error_type = UnresolvedDeltaError if "unresolved delta" in output else RemoteError
        hint = f"Check that `git fetch {self.name}` works."
        return error_type(f"{self.name} cannot be reached: {_summarize_output(output)}", hint)


def _summarize_output(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and not line.startswith(("To ", "Done", "hint:"))]
    return to_single_line(re.sub(r"//[^/\s]+@", "//", " ".join(lines[:3])), 400)


def _kill_process_tree(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (*parent.children(recursive=True), parent)[::-1]:
            with suppress(psutil.Error):
                process.kill()
