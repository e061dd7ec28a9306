"""Maps each character of a Markdown block to its source offset. markdown-it reports only line numbers."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


class TextRun(NamedTuple):
    """Rendered text and its source range, in code points."""

    text: str
    start: int
    end: int

    @property
    def is_verbatim(self) -> bool:
        """Whether the text maps character by character. Otherwise, as for an entity, it maps only as a whole."""
        return len(self.text) == self.end - self.start


class SourceLine(NamedTuple):
    text: str
    start: int
    next_start: int

    @property
    def line_break(self) -> TextRun:
        return TextRun("\n", self.start + len(self.text), self.next_start)


class SourceMap:
    """Maps a block's content, which excludes markers and indentation, to source ranges."""

    def __init__(self, runs: list[TextRun]) -> None:
        self._runs = [run for run in runs if run.text]
        self._positions = [0]
        for run in self._runs:
            self._positions.append(self._positions[-1] + len(run.text))

    def map_text(self, position: int, rendered: str) -> Iterator[TextRun]:
        """Yield the runs of `rendered`, which corresponds character by character to the content from `position`."""
        index, end = bisect_right(self._positions, position) - 1, position + len(rendered)
        while index < len(self._runs) and self._positions[index] < end:
            run, run_position = self._runs[index], self._positions[index]
            first, last = max(position, run_position), min(end, self._positions[index + 1])
            text, start = rendered[first - position : last - position], run.start + first - run_position
            yield TextRun(text, start, start + len(text)) if run.is_verbatim else run._replace(text=text)
            index += 1

    def map_range(self, position: int, end: int, rendered: str) -> TextRun:
        """Return one run that maps `rendered` as a whole to the content from `position` to `end`."""
        runs = list(self.map_text(position, " " * (end - position)))
        return TextRun(rendered, runs[0].start, runs[-1].end)


def split_lines(text: str) -> list[SourceLine]:
    """Split `text` into lines as markdown-it does, but keep their offsets in the unnormalized text."""
    first = int(text.startswith("\ufeff"))
    matches = LINE.finditer(text, first)
    return [SourceLine(match[1].replace("\0", "\ufffd"), match.start(), match.end()) for match in matches]


def map_lines(content: str, lines: list[SourceLine]) -> SourceMap:
    """Map a paragraph or code block. Each line of `content` is a suffix of the corresponding source line."""
    runs = []
    for text, line in zip(content.split("\n"), lines, strict=False):
        suffix = text if text in line.text else text.lstrip(" ")
        start = line.start + line.text.rfind(suffix)
        # markdown-it expands a tab that the indentation partly consumed to spaces.
        runs.append(TextRun(text[: len(text) - len(suffix)], start - 1, start))
        runs += [TextRun(suffix, start, start + len(suffix)), line.line_break]
    return SourceMap(runs)


def map_heading(content: str, marker: str, line: SourceLine) -> SourceMap:
    start = line.start + line.text.find(content, line.text.find(marker) + len(marker))
    return SourceMap([TextRun(content, start, start + len(content))])


def map_cell(content: str, line: SourceLine, column: int) -> tuple[SourceMap, int]:
    """Return the map of the next cell from `column`, and the column after it. Pipes in `content` are unescaped."""
    start, runs = line.start + line.text.find(content.replace("|", "\\|"), column), []
    for text in re.split(r"(\|)", content):
        runs.append(TextRun(text, start, start + len(text) + (text == "|")))
        start = runs[-1].end
    return SourceMap(runs), start - line.start
