"""Human-readable output: rich on a terminal, plain text in a pipe. Control codes in user text are stripped."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from charter.text import strip_control_codes

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

StyledText = str | tuple[str, str]  # Plain text, or a pair of text and a rich style.
TableRow = Sequence[StyledText]

DIFF_STYLES = (("+++", "bold"), ("---", "bold"), ("diff ", "bold"), ("+", "green"), ("-", "red"), ("@@", "cyan"))
PROSE_COLUMNS = ("title", "text", "summary", "subject", "what", "why", "command")
MAX_RICH_ROWS = 500  # rich renders about 1,000 rows per second, so longer tables are printed as plain text.
MAX_PADDED_WIDTH = 48
SPINNER_DELAY_SECONDS = 0.5


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty()

    @cached_property
    def console(self) -> Console:
        from rich.console import Console

        return Console(file=self.stream, highlight=False, markup=False, emoji=False)

    def print_line(self, *spans: StyledText) -> None:
        if self.is_terminal:
            self.console.print(build_rich_text(*spans), soft_wrap=True)
        else:
            self.stream.write("".join(_get_plain_text(span) for span in spans) + "\n")

    def print_heading(self, text: str) -> None:
        self.print_line()
        self.print_line((text, "bold"))

    def print_text(self, text: str) -> None:
        if text:
            self.print_line(text.removesuffix("\n"))

    def print_raw(self, text: str) -> None:
        """Write `text` unmodified to a pipe, for other programs. On a terminal, strip control codes."""
        self.stream.write(strip_control_codes(text) if self.is_terminal else text)
        self.stream.flush()

    def print_diff(self, text: str, *, exact: bool = True) -> None:
        """Print a diff. If `exact` is true, piped output is unmodified, so that `git apply` accepts it."""
        lines = text.removesuffix("\n").split("\n") if text else []
        spans = [(line + "\n", _get_diff_style(line)) for line in lines]
        if self.is_terminal:
            self.console.print(build_rich_text(*spans), soft_wrap=True, end="")
        else:
            self.print_raw(text if exact else strip_control_codes(text))

    def print_markdown(self, text: str) -> None:
        if self.is_terminal:
            from rich.markdown import Markdown

            self.console.print(Markdown(strip_control_codes(text), hyperlinks=False))
        else:
            self.print_text(text)

    def print_fields(self, *pairs: tuple[str, StyledText | None]) -> None:
        visible_pairs = [(name, value) for name, value in pairs if value and _get_plain_text(value)]
        width = max((len(name) for name, _ in visible_pairs), default=0)
        for name, value in visible_pairs:
            self.print_line((f"{name:<{width}}  ", "dim"), value)

    def print_table(self, columns: Sequence[str], rows: Sequence[TableRow], *, empty: str = "") -> None:
        if not rows:
            self.print_line((empty, "dim"))
        elif self.is_terminal and len(rows) <= MAX_RICH_ROWS:
            self._print_rich_table(columns, rows)
        else:
            header = [name.upper() for name in columns]
            cells = [[" ".join(_get_plain_text(cell).split()) for cell in row] for row in (header, *rows)]
            widths = [min(MAX_PADDED_WIDTH, max(map(len, column))) for column in zip(*cells, strict=True)]
            lines = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() + "\n" for row in cells)
            self.stream.write("".join(lines))

    @contextmanager
    def show_spinner(self, label: str) -> Iterator[None]:
        """Show a spinner on a terminal if the block runs for longer than `SPINNER_DELAY_SECONDS`."""
        done = threading.Event()

        def run_spinner() -> None:
            if not done.wait(SPINNER_DELAY_SECONDS):
                with self.console.status(build_rich_text(label)):
                    done.wait()

        spinner = threading.Thread(target=run_spinner, daemon=True)
        if self.is_terminal:
            spinner.start()
        try:
            yield
        finally:
            done.set()
            if self.is_terminal:
                spinner.join()

    def _print_rich_table(self, columns: Sequence[str], rows: Sequence[TableRow]) -> None:
        from rich.table import Table

        texts = [[build_rich_text(_collapse_whitespace(cell)) for cell in row] for row in rows]
        widths = [max(len(name), *(row[index].cell_len for row in texts)) for index, name in enumerate(columns)]
        # Shrink prose columns first, then the widest of all columns. Ids and statuses fit in the minimum width.
        prose_indexes = [index for index, name in enumerate(columns) if name in PROSE_COLUMNS]
        for shrinkable, min_width in ((prose_indexes, 14), (range(len(columns)), 14), (prose_indexes, 5)):
            while sum(widths) + 2 * (len(widths) - 1) > self.console.width and shrinkable:
                widest = max(shrinkable, key=widths.__getitem__)
                if widths[widest] <= min_width:
                    break
                widths[widest] -= 1
        for row in texts:
            for index, (text, width) in enumerate(zip(row, widths, strict=True)):
                # Truncate in the middle, because paths in one directory differ at the end.
                if index not in prose_indexes and len(text) > width:
                    row[index] = text[: width // 3] + "…" + text[len(text) - (width - 1 - width // 3) :]
        table = Table(box=None, pad_edge=False, header_style="bold dim")
        for name, width in zip(columns, widths, strict=True):
            table.add_column(build_rich_text(name.upper()), width=width, no_wrap=True, overflow="ellipsis")
        for row in texts:
            table.add_row(*row)
        self.console.print(table)


def build_rich_text(*spans: StyledText) -> Text:
    from rich.text import Text

    return Text.assemble(*((_get_plain_text(span), "" if isinstance(span, str) else span[1]) for span in spans))


def _get_diff_style(line: str) -> str:
    return next((style for prefix, style in DIFF_STYLES if line.startswith(prefix)), "")


def _get_plain_text(span: StyledText) -> str:
    return strip_control_codes(span if isinstance(span, str) else span[0])


def _collapse_whitespace(span: StyledText) -> StyledText:
    return " ".join(_get_plain_text(span).split()), "" if isinstance(span, str) else span[1]
