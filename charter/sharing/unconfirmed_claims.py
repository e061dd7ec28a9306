"""Unconfirmed claims: those whose push failed, but which the remote may have accepted."""

from pathlib import Path

import msgspec

from charter.files import write_atomically
from charter.git.repository import Repository
from charter.records.runs import Request
from charter.records.work import WorkItem
from charter.store.transaction import Transaction
from charter.text import to_timestamp
from charter.work.claims import format_item_label, set_claim


def record_unconfirmed_claims(repo: Repository, transaction: Transaction) -> list[Path]:
    """Write a marker file per new claim before the push. It survives a failure or kill that loses the token."""
    marker_files = []
    for item in transaction.claimed_records:
        for delivery in item.deliveries.values() if isinstance(item, WorkItem) else ():
            claim = delivery.claim
            if claim and claim.claimed_at == to_timestamp(transaction.start_time):
                marker_files.append(repo.local_dir / "doubtful" / f"{item.id}-{claim.token_sha256}")
                write_atomically(marker_files[-1], msgspec.json.encode((item.id, claim.token_sha256, claim.expires_at)))
    return marker_files


def release_unconfirmed_claims(transaction: Transaction, repo: Repository) -> list[Path]:
    """Release the unconfirmed claims that a pull brought in. Others may still arrive until they expire.

    Return the marker files to delete after `transaction` is committed.
    """
    resolved_files = []
    for file in (repo.local_dir / "doubtful").glob("[!.]*"):
        item_id, token_sha256, expires_at = msgspec.json.decode(file.read_bytes())
        item = transaction.index.get(WorkItem, item_id)
        for delivery_key, delivery in item.deliveries.items() if item else ():
            if item and delivery.claim and delivery.claim.token_sha256 == token_sha256:
                _cancel_request(transaction, delivery.claim.request_id)
                set_claim(transaction, [item], delivery_key, None)
                transaction.add_summary(f"Release {format_item_label(item)}, whose claim was never confirmed")
                expires_at = ""
        if expires_at < to_timestamp(transaction.start_time):
            resolved_files.append(file)
    return resolved_files


def _cancel_request(transaction: Transaction, request_id: str | None) -> None:
    request = transaction.index.get(Request, request_id)
    if request and request.status == "executing":
        request.status, request.ended_by, request.updated_at = "failed", "cancelled", transaction.next_timestamp()
        request.result_text = "It never started: Charter was cut off while claiming it."
        transaction.put(request)
