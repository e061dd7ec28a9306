"""Bounded capture of an output stream: its head and tail for the record, and a live log for readers."""

from collections.abc import Callable
from pathlib import Path

from charter.runs.redaction import Redactor

MAX_STORED_BYTES = 1_000_000
BYTES_PER_END = MAX_STORED_BYTES // 2 - 100
OVERLAP_BYTES = 16 * 1024  # Redacted with each end and then dropped, so that truncation cannot split a secret.
MAX_FLUSH_BYTES = 64 * 1024
MAX_LINE_BYTES = 16 * 1024 * 1024


class OutputCapture:
    def __init__(self, log: Path, redactor: Redactor, on_line: Callable[[bytes], None] | None = None) -> None:
        self._log = log
        self._redactor = redactor
        self._on_line = on_line
        self._head = bytearray()
        self._tail = bytearray()
        self._unlogged = bytearray()
        self._partial_line = bytearray()
        self._total_bytes = 0

    def feed(self, chunk: bytes) -> None:
        self._total_bytes += len(chunk)
        head_capacity = BYTES_PER_END + OVERLAP_BYTES - len(self._head)
        self._head += chunk[:head_capacity]
        self._tail += chunk[head_capacity:]
        del self._tail[: -(BYTES_PER_END + OVERLAP_BYTES)]
        self._unlogged += chunk
        if len(self._unlogged) > MAX_STORED_BYTES:
            del self._unlogged[: -MAX_FLUSH_BYTES - OVERLAP_BYTES]
        if self._on_line:
            self._split_lines(chunk, self._on_line)

    def flush(self, *, is_last: bool = False) -> bytes:
        """Write complete lines to the live log and return them. A partial line could contain part of a secret."""
        if is_last and self._on_line and self._partial_line:
            self._on_line(bytes(self._partial_line))
        end = len(self._unlogged) if is_last else self._unlogged.rfind(b"\n") + 1
        key_offset = self._unlogged.rfind(b"-----BEGIN", max(0, end - OVERLAP_BYTES))
        if not is_last and key_offset > self._unlogged.rfind(b"-----END", 0, end):
            end = self._unlogged.rfind(b"\n", 0, key_offset) + 1
        if not end:
            return b""
        lines = self._redactor.redact(bytes(self._unlogged[max(0, end - MAX_FLUSH_BYTES - OVERLAP_BYTES) : end]))
        if end > MAX_FLUSH_BYTES:
            lines = b"[...]\n" + lines[-MAX_FLUSH_BYTES:]
        del self._unlogged[:end]
        is_full = self._log.exists() and self._log.stat().st_size + len(lines) > MAX_STORED_BYTES
        with self._log.open("wb" if is_full else "ab") as log:
            log.write(lines)
        return lines

    def get_stored_output(self) -> bytes:
        redact = self._redactor.redact
        if self._total_bytes == len(self._head) + len(self._tail):
            head = tail = redact(bytes(self._head + self._tail))
            if len(head) <= MAX_STORED_BYTES:
                return head
        else:
            head, tail = redact(bytes(self._head))[:-OVERLAP_BYTES], redact(bytes(self._tail))[OVERLAP_BYTES:]
        marker = f"\n[... the middle of {self._total_bytes:,} bytes is left out ...]\n".encode()
        return head[:BYTES_PER_END] + marker + tail[-BYTES_PER_END:]

    def _split_lines(self, chunk: bytes, on_line: Callable[[bytes], None]) -> None:
        *line_endings, remainder = chunk.split(b"\n")
        for line_ending in line_endings:
            on_line(bytes(self._partial_line) + line_ending)
            self._partial_line.clear()
        if len(self._partial_line) < MAX_LINE_BYTES:
            self._partial_line += remainder
