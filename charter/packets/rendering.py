"""Renders parts as a prompt. Stored packets are verified against this output, so it must never change."""

from collections.abc import Iterable

from charter.git.repository import Repository
from charter.records.runs import Part
from charter.specs.content import diff_text, read_text
from charter.text import fence_code


class SpecTooLargeError(Exception):
    """A pinned version exceeds the size limit for specs."""


def render_prompt(repo: Repository, parts: Iterable[Part]) -> bytes:
    return b"".join(render_part(repo, part) for part in parts)


def render_part(repo: Repository, part: Part) -> bytes:
    if part.role == "contract":
        return f"# {part.title}\n\n{part.text}\n".encode()
    if part.text is not None:
        language, content = "text", part.text
    elif part.role == "change":
        old, new = (_read_pinned_text(repo, blob) if blob else None for blob in (part.base_version_id, part.version_id))
        language, content = "diff", diff_text(part.repo_path or "", old, new)
    else:
        language, content = "markdown", _read_pinned_text(repo, part.version_id)
    return f"\n## {part.title}\n\n{part.reason}\n\n{fence_code(content, language)}\n".encode()


def _read_pinned_text(repo: Repository, blob: str | None) -> str:
    text = read_text(repo, blob)
    if text is None:
        raise SpecTooLargeError
    return text
