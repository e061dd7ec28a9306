"""Splits a spec at its headings into sections of bounded length."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from charter.specs.markdown import Heading, parse_headings
from charter.text import strip_control_codes

MAX_SECTION_CHARACTERS = 2000
MAX_HEADING_CHARACTERS = 200


class SpecSection(NamedTuple):
    heading: str  # Includes the parent headings, as in `Auth > Lockout`.
    line: int
    text: str


def split_sections(text: str) -> list[SpecSection]:
    """Return the sections of `text`. Frontmatter is ignored, except for `title`."""
    from charter.specs.parsing import split_frontmatter

    split = split_frontmatter(text)
    body, first_line = text[split.body_start :], text.count("\n", 0, split.body_start) + 1
    title = strip_control_codes(str(split.frontmatter.get("title") or ""))
    lines, parsed = body.split("\n"), parse_headings(body, first_line)
    start, end = Heading(0, title, first_line), Heading(0, "", first_line + len(lines))
    ancestors: list[Heading] = []
    sections = []
    for heading, following in pairwise([start, *parsed, end]):
        ancestors = [*(parent for parent in ancestors if parent.level < heading.level), heading]
        name = " > ".join(dict.fromkeys(parent.text[:MAX_HEADING_CHARACTERS] for parent in ancestors if parent.text))
        content = "\n".join(lines[heading.line - first_line : following.line - first_line])
        # Skip a heading with no body: it is searchable through the headings of its subsections.
        if not (0 < heading.level < following.level and "\n" not in content.strip()):
            sections += [SpecSection(name, line, chunk) for line, chunk in _split_chunks(content, heading.line)]
    return sections


def _split_chunks(text: str, line: int) -> Iterator[tuple[int, str]]:
    """Yield (line number, chunk) pairs, splitting between paragraphs if possible, else between lines or words."""
    start = 0
    while start < len(text):
        end = start + MAX_SECTION_CHARACTERS
        if end < len(text):
            earliest = start + MAX_SECTION_CHARACTERS // 4
            offsets = (text.rfind(separator, earliest, end) for separator in ("\n\n", "\n", " "))
            end = next((offset for offset in offsets if offset > 0), end)
        chunk = text[start:end]
        if chunk.strip():
            yield line + len(chunk) - len(chunk.lstrip("\n")), chunk.strip("\n")
        start, line = end, line + chunk.count("\n")
