"""Reads and writes the user-edited settings files in the work tree's .charter/."""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from charter.errors import InvalidError
from charter.files import write_atomically
from charter.git.repository import Repository
from charter.records.base import Model, derive_id, sha256
from charter.records.documents import Problem
from charter.store.schema import SCHEMA_VERSION

MAX_READ_BYTES = 1024 * 1024


class FieldError(InvalidError):
    def __init__(self, key: str, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.key = key


class FileError(InvalidError):
    default_code = "bad-file"

    def __init__(self, path: str, line: int, message: str) -> None:
        super().__init__(f"{path}:{line}: {message}", "Fix the file; `charter check` lists every problem.")
        self.problem = Problem(path, line, message)


def read_settings(repo: Repository, path: str) -> bytes | None:
    try:
        with (repo.root_directory / path).open("rb") as file:
            return file.read(MAX_READ_BYTES)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise FileError(path, 1, f"The file cannot be read: {error.strerror}.") from None


def read_committed_settings(repo: Repository, path: str, blob: str) -> bytes:
    if repo.objects.get_size(blob) > MAX_READ_BYTES:
        raise FileError(path, 1, "The file is refused: it is far over the size limit. Shorten it.")
    return repo.objects.read(blob)


def parse_cached[M: Model](repo: Repository, kind: type[M], path: str, content: bytes, parse: Callable[[], M]) -> M:
    """Return `parse()`, cached on disk by the hash of `content`. A cache hit saves about 100 ms of imports."""
    key = derive_id(SCHEMA_VERSION, kind.__struct_fields__, sha256(content)).encode()
    cache_file = repo.local_dir / "parsed" / derive_id(path)
    with suppress(OSError, msgspec.DecodeError):
        cached_key, _, encoded = cache_file.read_bytes().partition(b"\n")
        if cached_key == key:
            return msgspec.json.decode(encoded, type=kind)
    value = parse()
    with suppress(OSError):
        write_atomically(cache_file, key + b"\n" + msgspec.json.encode(value))
    return value


def write_tree_file(repo: Repository, path: str, content: bytes) -> None:
    """Write a work tree file and journal the write, so that it is excluded from the patch of a running request."""
    from charter.git.write_journal import journal_writes

    with journal_writes(repo, [path]):
        write_atomically(repo.root_directory / path, content)
