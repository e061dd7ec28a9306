"""Builders of in-memory records. Keyword arguments override the defaults."""

from charter.records.documents import Document
from charter.records.runs import Request
from charter.records.work import WorkItem

TIMESTAMP = "2026-01-01T00:00:00.000000Z"


def build_item(**fields):
    return WorkItem(**{"id": "item", "created_at": TIMESTAMP, "kind": "spec-change", "event_id": "event"} | fields)


def build_request(**fields):
    defaults = {
        "id": "request",
        "created_at": TIMESTAMP,
        "updated_at": TIMESTAMP,
        "status": "executed",
        "consumer_id": "impl",
        "packet_id": "packet",
        "prompt_sha256": "",
        "work_item_ids": ["item"],
        "change_ids": [],
        "attached_document_ids": [],
        "registration_id": None,
        "runner_kind": "script",
    }
    return Request(**defaults | fields)


def build_document(**fields):
    defaults = {
        "id": "users",
        "path": "api/users-api.md",
        "repo_path": "spec/api/users-api.md",
        "title": "Users",
        "kind": "spec",
        "status": "active",
        "version_id": "blob",
        "tags": [],
        "depends_on": [],
        "governs": [],
        "frontmatter": {},
        "sha256": None,
        "size_bytes": 0,
        "problems": [],
    }
    return Document(**defaults | fields)
