"""Input for manual work items: one task, or a JSON Lines file of tasks."""

import io

import msgspec

from charter.errors import InvalidError
from charter.records.base import Model
from charter.specs.graph import find_nodes_reaching_cycles
from charter.specs.settings.files import FieldError

MAX_TITLE_LENGTH = 1000
MAX_BODY_LENGTH = 1_000_000
MAX_PRIORITY = 1_000_000
MAX_IMPORT_BYTES = 100 * 1024 * 1024
MAX_LINE_LENGTH = 12 * 1024 * 1024  # Fits the longest body after JSON escaping.
NOTHING_IMPORTED = "Nothing was imported."


class Task(Model):
    title: str
    body: str = ""
    consumer: str | None = msgspec.field(default=None, name="for")
    priority: int = 0
    after: list[str] = []
    documents: list[str] = []
    idempotency_key: str | None = None
    key: str | None = None  # The name by which other lines of the file refer to it.
    parent: str | None = None
    plan: str | None = None
    cites: list[str] = []
    flow: str | None = None
    phase: str | None = None

    def check_limits(self) -> None:
        if not self.title.strip():
            raise InvalidError("The title is empty.", "Describe the task in one line.")
        if len(self.title) > MAX_TITLE_LENGTH:
            raise InvalidError(f"The title is over {MAX_TITLE_LENGTH:,} characters.", "Move the rest to the body.")
        if len(self.body) > MAX_BODY_LENGTH:
            raise InvalidError(f"The body is over {MAX_BODY_LENGTH:,} characters.", "Put the text in a spec.")
        if abs(self.priority) > MAX_PRIORITY:
            raise InvalidError("The priority is out of range.", f"Use -{MAX_PRIORITY:,} to {MAX_PRIORITY:,}.")


def parse_tasks(content: bytes) -> dict[int, Task]:
    """Parse JSON Lines `content`, and return the tasks by line number."""
    if len(content) > MAX_IMPORT_BYTES:
        raise InvalidError(f"The file is over {MAX_IMPORT_BYTES // 2**20} MB.", "Import it in parts.")
    lines = enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig"), 1)
    try:
        tasks = {line_number: _parse_line(line_number, line) for line_number, line in lines if line.strip()}
    except UnicodeDecodeError:
        raise InvalidError("The file is not UTF-8.", f"Save it as UTF-8. {NOTHING_IMPORTED}") from None
    dependencies: dict[str, list[str]] = {}
    for line_number, task in tasks.items():
        if task.key in dependencies:
            raise InvalidError(f"Line {line_number}: the key '{task.key}' is repeated.", NOTHING_IMPORTED)
        if task.key:
            dependencies[task.key] = task.after
    if cyclic_keys := find_nodes_reaching_cycles(dependencies):
        hint = f"Remove a dependency. {NOTHING_IMPORTED}"
        raise InvalidError(f"`after` forms a cycle that blocks '{min(cyclic_keys)}'.", hint)
    return tasks


def _parse_line(line_number: int, line: str) -> Task:
    if len(line) > MAX_LINE_LENGTH:
        hint = f"Put one object on each line. {NOTHING_IMPORTED}"
        raise InvalidError(f"Line {line_number} is over {MAX_LINE_LENGTH // 2**20} MB.", hint)
    if line.lstrip().startswith("["):
        hint = "Put one object on each line, as `jq -c '.[]'` does."
        raise InvalidError(f"Line {line_number}: this is a JSON array, not JSON Lines.", f"{hint} {NOTHING_IMPORTED}")
    try:
        values = msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        hint = 'Put one object on each line, such as {"title": "Add a health check"}.'
        raise InvalidError(f"Line {line_number}: {error}.", f"{hint} {NOTHING_IMPORTED}") from None
    try:
        return msgspec.convert(values, Task)
    except msgspec.ValidationError:
        from charter.specs.settings.validation import validate_settings

    # Only a line that needs type coercion, or is invalid, pays for importing pydantic.
    try:
        return validate_settings(Task, values)
    except FieldError as error:
        raise InvalidError(f"Line {line_number}: {error.message}", f"{error.hint} {NOTHING_IMPORTED}".strip()) from None
