"""The base class of records, and functions that generate ids."""

import hashlib
import os
from typing import ClassVar

import msgspec

ID_LENGTH = 24
LOCAL_MARKER = "[kept local]"  # In the shared copy of a record, replaces a value that stays in the clone that wrote it.


class Model(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """A struct with camelCase JSON fields. Unknown fields are rejected, so that a newer writer's data is never lost."""


Reference = tuple[str, str | None]
"""A record type and an id, or one of `blob`, `file` (path:blob), `document` and `settings` (a registration id)."""


class Record(Model, kw_only=True):
    id: str
    created_at: str
    withheld: bool = False  # Only the state was shared. The text is still in the clone that wrote it.

    record_type: ClassVar[str]  # Its directory on the ref, and its table in the index.
    display_name: ClassVar[str]  # The type's name in messages.
    index_keys: ClassVar[tuple[str, ...]] = ()  # Indexed attributes. A list is indexed by each element.
    sort_columns: ClassVar[dict[str, tuple[str, ...]]] = {}
    """By key, further attributes that its SQL index sorts by, so that they can be read without the record."""
    text_fields: ClassVar[tuple[str, ...]] = ()  # Blank while `withheld`. With none, sharing is all or nothing.
    text_suffixes: ClassVar[tuple[str, ...]] = ()  # Suffixes of the attachments shared with the text.
    log_suffixes: ClassVar[tuple[str, ...]] = ()
    """Suffixes of the attachments that can contain anything a runner read. Shared only with `share.logs`."""

    has_mutable_text: ClassVar[bool] = False  # If set, an earlier push does not authorize sharing the current text.

    @property
    def is_private(self) -> bool:
        return False

    def get_state_dependencies(self) -> list[Reference]:
        """Return the references of which one must be shared first. If empty, only text dependencies apply."""
        return []

    def get_text_dependencies(self) -> list[Reference]:
        """Return the references that must all be on the remote before this record's text is shared."""
        return []

    @property
    def merge_rank(self) -> int:
        """When two copies are merged, the one with the higher rank wins."""
        return 0

    @classmethod
    def get_file_path(cls, record_id: str, suffix: str = "json") -> str:
        """Return the path on the ref of the record or, with another `suffix`, of its attachment."""
        return f".charter/{cls.record_type}/{record_id[:2]}/{record_id}.{suffix}"


def generate_random_id() -> str:
    return os.urandom(ID_LENGTH // 2).hex()


def derive_id(*parts: object) -> str:
    """Return a deterministic id, which is the same in every clone."""
    return sha256(msgspec.json.encode(parts))[:ID_LENGTH]


def generate_id(record_type: str, idempotency_key: str | None) -> str:
    return derive_id(record_type, "key", idempotency_key) if idempotency_key else generate_random_id()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def extend_record[V: Model](record: Model, view: type[V], **derived_fields: object) -> V:
    """Return a copy of `record` as the subclass `view`, with `derived_fields` set."""
    return view(**{**msgspec.structs.asdict(record), **derived_fields})


def format_file_key(path: str, blob: str | None) -> str:
    return f"{path}:{blob or ''}"
