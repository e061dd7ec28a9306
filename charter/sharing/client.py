"""The sharing client: pulls, pushes, and makes claims that are valid only once the remote accepts them."""

import math
import random
import time
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from pathlib import Path

from charter.context import Context
from charter.errors import ConflictError, UnavailableError
from charter.git.remote import Remote, RemoteError, UnresolvedDeltaError
from charter.project.project import Project
from charter.records.base import derive_id
from charter.records.events import Authority
from charter.records.project import Share
from charter.records.purges import Purge
from charter.sharing.inbox import merge_remote_state
from charter.sharing.outbox import Outbox, PushBatch
from charter.sharing.tree import describe_transfer
from charter.sharing.unconfirmed_claims import record_unconfirmed_claims, release_unconfirmed_claims
from charter.store.index import Index
from charter.store.integrity import REF, check_integrity
from charter.store.local_state import get_clone_id, get_tracking_ref
from charter.store.schema import SHARING_TABLES, Meta
from charter.store.store import write_commit
from charter.store.transaction import Transaction
from charter.text import parse_duration

MAX_ATTEMPTS = 60
MAX_BACKOFF_FACTOR = 16


class LostRaceError(Exception):
    """Another clone pushed first."""


class SharingClient:
    def __init__(self, project: Project, share: Share) -> None:
        self._project = project
        self._store = project.store
        self.share = share
        self._advertised: tuple[str | None, list[str]] | None = None
        timeout = parse_duration(share.timeout)
        self.remote = Remote(project.repo, share.remote, share.ref, get_tracking_ref(share.remote), timeout)
        self.received_count = 0
        self.sent_count = 0
        self.retry_count = 0
        self.sent_tip: str | None = None  # The last commit of refs/charter whose shareable records were all sent.

    def pull_state(self) -> None:
        with self._store.acquire_share_lock():
            self._pull_locked()

    def push_state(
        self, *, query_remote: bool = False, outgoing: Set[str] = frozenset(), timeout: float = math.inf
    ) -> None:
        """Pull, then send all shareable records, starting no attempt after `timeout` seconds.

        With `query_remote`, ask the remote for its commits instead of relying only on tracking branches.
        """
        if query_remote:
            self._advertised = (self._project.repo.get_head(), self.remote.list_advertised_commits())
        for _ in self._iterate_attempts(timeout):
            with suppress(LostRaceError), self._store.acquire_share_lock():
                self._pull_locked()
                with self._project.open_write(sync=True) as (_, context):
                    self._send_records(context, self.build_outbox(context, outgoing), context.index.tip)
                return

    def run_claim[T](
        self,
        authority: Authority,
        action: Callable[[Transaction, Context], T],
        *,
        offline_error: RemoteError | None = None,
    ) -> T:
        """Pull and run `action`. If it claims shared work, repeat until the remote accepts the claim."""
        for _ in self._iterate_attempts():
            with suppress(LostRaceError), self._store.acquire_share_lock():
                remote_error = offline_error
                if not offline_error:
                    try:
                        self._pull_locked()
                    except RemoteError as error:
                        remote_error = error
                return self._attempt_claim(authority, action, remote_error)
        raise AssertionError

    def rewrite_history(self, build_tip: Callable[[], str | None]) -> bool:
        """Replace the shared history with the commit from `build_tip`. Return whether it was replaced."""
        for _ in self._iterate_attempts():
            with self._store.acquire_share_lock():
                self._pull_locked()
                has_history = self._store.index.get_meta(Meta.SHARED_TIP)
                old_tip = self._project.repo.objects.resolve(self.remote.tracking_ref) if has_history else None
                new_tip = build_tip() if old_tip else None
                if new_tip is None or self.remote.push(new_tip, replacing=old_tip):
                    return new_tip is not None
        raise AssertionError

    def build_outbox(self, context: Context, outgoing: Set[str] = frozenset()) -> Outbox:
        self._reset_if_remote_changed(context.index)
        pushed = [*self.remote.list_tracked_commits(), *(self._advertised[1] if self._advertised else ())]
        return Outbox(context.view, pushed, self.share.logs, outgoing)

    def _attempt_claim[T](
        self, authority: Authority, action: Callable[[Transaction, Context], T], remote_error: RemoteError | None
    ) -> T:
        with self._store.open_for_writing() as index:
            get_clone_id(self._project.repo, create=True)
            context = self._project.create_context(index)
            self._project.sync_context(context)
            outbox = self.build_outbox(context)
            self._store.commit_index()
            transaction = self._project.create_transaction(index, authority)
            value = action(transaction, context)
            if transaction.claimed_records and not self._has_shared_claim(outbox, transaction) and not remote_error:
                outbox = self._query_remote(context) or outbox
            if not self._has_shared_claim(outbox, transaction):
                self._store.commit(transaction)
                if remote_error:
                    self._project.warn(f"The team's state could not be pulled. {remote_error.message}")
                return value
            if remote_error:
                hint = f"A claim on shared work counts only once the remote has it. {remote_error.hint}"
                raise RemoteError(remote_error.message, hint)
            if any(map(outbox.is_newer_on_remote, transaction.claimed_records)):
                raise UnavailableError("A newer Charter has written this item.", "Upgrade Charter.", code="format")
            commit = self._store.write_commit(transaction)
            claim_files = record_unconfirmed_claims(context.repo, transaction)
            try:
                self._send_records(context, outbox, commit)
            except LostRaceError:
                _delete_files(claim_files)
                raise
            self._store.update_ref(transaction, commit)
            _delete_files(claim_files)
            return value

    def _has_shared_claim(self, outbox: Outbox, transaction: Transaction) -> bool:
        return any(outbox.policy.get_withheld_reason(record) is None for record in transaction.claimed_records)

    def _query_remote(self, context: Context) -> Outbox | None:
        """Query the remote once per HEAD, and return a new outbox. In CI, a pushed commit may lack a tracking ref."""
        if self._advertised and self._advertised[0] == context.view.head:
            return None
        self._advertised = (context.view.head, self.remote.list_advertised_commits())
        return self.build_outbox(context)

    def _pull_locked(self) -> None:
        try:
            tip = self.remote.fetch()
        except UnresolvedDeltaError:
            check_integrity(self._project.repo)
            raise
        if tip and self._store.get_tip() and self._has_new_purges(tip):
            from charter.sharing.purges import apply_remote_purges

            apply_remote_purges(self._store, tip, self._project.warn)
        with self._store.open_for_writing() as index:
            self._reset_if_remote_changed(index)
            transaction = self._project.create_transaction(index, "importer.sync")
            was_scanned = index.get_meta(Meta.SCANNED_TIP) == index.tip
            is_joining = index.tip is None
            self.received_count += merge_remote_state(transaction, self._project.repo, self.remote.name, tip)
            self._store.commit(transaction)
            if is_joining or (was_scanned and index.get_meta(Meta.SCANNED_TIP)):
                # Records that were just received need no scan for sending.
                index.set_meta(Meta.SCANNED_TIP, index.tip)
                index.set_meta(Meta.SHARES_LOGS, self.share.logs if is_joining else index.get_meta(Meta.SHARES_LOGS))
            index.set_meta(Meta.HAS_FETCHED, True)
            release = self._project.create_transaction(index, "charter.system")
            claim_files = release_unconfirmed_claims(release, self._project.repo)
            self._store.commit(release)
            _delete_files(claim_files)

    def _has_new_purges(self, tip: str) -> bool:
        resolve = self._project.repo.objects.resolve
        local_purges = resolve(f"{REF}:.charter/{Purge.record_type}")
        return resolve(f"{tip}:.charter/{Purge.record_type}") not in (None, local_purges)

    def _send_records(self, context: Context, outbox: Outbox, local_tip: str) -> None:
        batch = outbox.build_batch(local_tip)
        if batch.files:
            outbox.mark_sent(batch, self._push_batch(context, batch))
            self.sent_count += len(batch.withheld_reasons)
        self.sent_tip = local_tip

    def _push_batch(self, context: Context, batch: PushBatch) -> str:
        repo, transaction = context.repo, self._project.create_transaction(context.index, "charter.system")
        describe_transfer(transaction, "Share", batch.records)
        commit = write_commit(repo, context.index.get_meta(Meta.SHARED_TIP), batch.files, transaction.format_message())
        try:
            if not self.remote.push(commit):
                raise LostRaceError
        except RemoteError:
            # The connection may have dropped after the remote accepted the push.
            with suppress(RemoteError):
                if (tip := self.remote.fetch()) and repo.is_ancestor(commit, tip):
                    return commit
            raise
        return commit

    def _reset_if_remote_changed(self, index: Index) -> None:
        """Clear the index's sharing state if the remote's name, URL or ref has changed."""
        url = self._project.repo.get_remote_url(self.remote.name)
        destination = derive_id(self.remote.name, url, self.remote.ref)
        if index.get_meta(Meta.DESTINATION) != destination:
            index.clear_tables(SHARING_TABLES)
            for key in (Meta.SHARED_TIP, Meta.FORMER_SHARED_TIP, Meta.SCANNED_TIP, Meta.HAS_FETCHED):
                index.set_meta(key, None)
            index.set_meta(Meta.DESTINATION, destination)

    def _iterate_attempts(self, timeout: float = math.inf) -> Iterator[None]:
        """Yield once per attempt. The backoff is random and scales with attempt time, to suit any network latency."""
        deadline = time.monotonic() + timeout
        for attempt in range(MAX_ATTEMPTS):
            started = time.monotonic()
            yield
            self.retry_count += 1
            delay = random.uniform(0, min(2**attempt, MAX_BACKOFF_FACTOR)) * min(time.monotonic() - started, 2)
            if time.monotonic() + delay > deadline:
                break
            time.sleep(delay)
        raise ConflictError(f"Every push to {self.remote.ref} lost a race.", "Try again.", code="contended")


def _delete_files(files: list[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
