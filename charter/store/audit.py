"""Parses the commit log of refs/charter as an audit trail."""

import re
from collections.abc import Mapping, Sequence

from charter.git.history import grep_log
from charter.git.repository import Repository
from charter.records.base import Model
from charter.store.integrity import REF
from charter.store.transaction import TRAILERS
from charter.text import to_single_line, to_timestamp


class LogEntry(Model, kw_only=True):
    commit: str
    transaction_id: str
    created_at: str
    author: str
    authority: str
    subject: str
    details: list[str]
    document_ids: list[str]
    work_item_ids: list[str]
    consumer_ids: list[str]
    request_ids: list[str]
    caused_by: str | None


def read_log(repo: Repository, filters: Mapping[str, Sequence[str]], limit: int | None) -> list[LogEntry]:
    """Return entries, newest first, that mention at least one id of each filter. `filters` has TRAILERS' keys."""
    patterns = [
        f"^{TRAILERS[key]}: ({'|'.join(_escape_regex(to_single_line(value)) for value in ids)})$"
        for key, ids in filters.items()
        if ids
    ]
    return [_parse_entry(text) for text in grep_log(repo, REF, patterns, limit)]


def _parse_entry(text: str) -> LogEntry:
    commit, seconds, author, subject, *lines = text.split("\n")
    trailers: dict[str, list[str]] = {}
    for line in lines:
        key, _, value = line.partition(": ")
        trailers.setdefault(key, []).append(value)
    return LogEntry(
        commit=commit,
        transaction_id=trailers.get("Charter-Transaction", [""])[0],
        created_at=to_timestamp(int(seconds)),
        author=author,
        authority=trailers.get("Charter-Authority", [""])[0],
        subject=subject,
        details=[line[2:] for line in lines if line.startswith("- ")],
        document_ids=trailers.get(TRAILERS["document_id"], []),
        work_item_ids=trailers.get(TRAILERS["work_item_id"], []),
        consumer_ids=trailers.get(TRAILERS["consumer_id"], []),
        request_ids=trailers.get(TRAILERS["request_id"], []),
        caused_by=next(iter(trailers.get("Charter-Caused-By", [])), None),
    )


def _escape_regex(text: str) -> str:
    return re.sub(r"[.\[\\()*+?{|^$]", r"\\\g<0>", text)
