"""The message of a run's commit, in the convention of the repository's history or of `commit.subject`."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from charter.text import to_single_line

MAX_SUBJECT_LENGTH = 72
MIN_SENTENCE_SAMPLE = 5
CONVENTIONAL_SUBJECT = re.compile(
    r"(?P<type>build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\((?P<scope>[^()]+)\))?!?: (?P<text>.+)"
)
TICKET_KEY = r"[A-Z][A-Z0-9]+-\d+"
TICKET_PREFIX = re.compile(rf"\[?(?P<key>{TICKET_KEY})\]?:? (?=(?P<text>.+))")
SENTENCE_SUBJECT = re.compile(r"[A-Z][a-z]+( [^:]*)?")
TEST_PATH = re.compile(r"(^|[/_.-])(tests?|__tests__)([/_.-]|$)|[._]spec\.\w+$")
DOCUMENTATION_SUFFIXES = (".md", ".mdx", ".rst", ".adoc")
VERBS = {"feat": "implement", "docs": "document", "test": "test"}


class SubjectFields(NamedTuple):
    """The placeholders of `commit.subject`."""

    title: str
    document: str  # The id of the first changed document. Empty for a task.
    consumer: str
    request: str


def format_subject(template: str, fields: SubjectFields) -> str:
    """Fill in `commit.subject`. An empty scope, as in `feat({document}): ...` for a task, is removed."""
    subject = template.format_map({name: _strip_forge_syntax(value) for name, value in fields._asdict().items()})
    return to_single_line(subject.replace("():", ":", 1), MAX_SUBJECT_LENGTH)


def infer_subject(fields: SubjectFields, paths: Sequence[str], subjects: Sequence[str], branch: str | None) -> str:
    """Write a subject for a commit of `paths` in the convention of most of `subjects`, which are newest first."""
    title, commit_type = _strip_forge_syntax(fields.title), _classify_paths(paths)
    text = f"{VERBS[commit_type]} {title}" if fields.document else title
    if matches := _match_majority(CONVENTIONAL_SUBJECT, subjects):
        subject = f"{commit_type}{_choose_scope(fields, matches)}: {_match_case(text, matches)}"
    elif matches := _match_majority(TICKET_PREFIX, subjects):
        newest, branch_key = matches[0], re.search(TICKET_KEY, branch or "")
        subject = newest[0].replace(newest["key"], branch_key[0] if branch_key else newest["key"])
        subject += _match_case(text, matches)
    elif len(subjects) >= MIN_SENTENCE_SAMPLE and _match_majority(SENTENCE_SUBJECT, subjects, is_full_match=True):
        subject = text[:1].upper() + text[1:]
    else:
        subject = f"{fields.consumer}: {title}"
    return to_single_line(subject, MAX_SUBJECT_LENGTH).rstrip(".")


def _strip_forge_syntax(text: str) -> str:
    """Forges act on a commit's message: "@name" notifies, "fixes #1" closes, and "[skip ci]" skips."""
    return re.sub(r"[@#\[\]]|\w+://", "", text)


def _classify_paths(paths: Sequence[str]) -> str:
    if all(map(TEST_PATH.search, paths)):
        return "test"
    return "docs" if all(PurePosixPath(path).suffix in DOCUMENTATION_SUFFIXES for path in paths) else "feat"


def _match_majority(
    pattern: re.Pattern[str], subjects: Sequence[str], *, is_full_match: bool = False
) -> list[re.Match[str]]:
    """Return the matches if at least half of `subjects` match, and otherwise an empty list."""
    matches = list(filter(None, map(pattern.fullmatch if is_full_match else pattern.match, subjects)))
    return matches if 2 * len(matches) >= len(subjects) else []


def _choose_scope(fields: SubjectFields, matches: Sequence[re.Match[str]]) -> str:
    """Return a scope that the history has used, since a linter may allow no other. It is left out if optional."""
    scopes = Counter(match["scope"] for match in matches)
    document_name = fields.document.rpartition("/")[2]
    if document_name in scopes:
        return f"({document_name})"
    return "" if None in scopes else f"({scopes.most_common(1)[0][0]})"


def _match_case(text: str, matches: Sequence[re.Match[str]]) -> str:
    is_capitalized = 2 * sum(match["text"][0].isupper() for match in matches) > len(matches)
    return (text[:1].upper() if is_capitalized else text[:1].lower()) + text[1:]
