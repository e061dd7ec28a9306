"""The names that shell completion offers."""

from charter.operations.decorators import handle_storage_errors
from charter.project.project import Project
from charter.records.registry import RECORD_TYPES
from charter.text import shorten_id, to_single_line

MAX_NAMES = 50


@handle_storage_errors
def list_completions(project: Project, noun: str, prefix: str) -> list[tuple[str, str]]:
    """Return (name, description) pairs that match `prefix`. `noun` is `document`, `consumer` or a record type."""
    with project.open_read() as context:
        if noun == "document":
            names = [(document.id, document.title) for document in context.documents.list_all()]
        elif noun == "consumer":
            names = [(consumer.id, consumer.runner_kind) for consumer in context.registry.consumers.values()]
        else:
            names = []
            for record in context.index.find_by_prefix(RECORD_TYPES[noun], prefix, MAX_NAMES, newest=True):
                descriptions = (getattr(record, field, None) for field in ("title", "text", "consumer_id"))
                names.append((shorten_id(record.id), next(filter(None, descriptions), "")))
    return [(name, to_single_line(text or "", 60)) for name, text in names if name.startswith(prefix)]
