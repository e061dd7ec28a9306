"""Atomic file writes."""

import os
from contextlib import suppress
from pathlib import Path


def write_atomically(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    temporary_file = file.with_name(f".{file.name}.{os.urandom(4).hex()}")
    try:
        temporary_file.write_bytes(content)
        with suppress(FileNotFoundError):
            temporary_file.chmod(file.stat().st_mode)
        temporary_file.replace(file)
    finally:
        temporary_file.unlink(missing_ok=True)
