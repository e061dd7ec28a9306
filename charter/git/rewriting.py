"""Rewrites a linear history, which Charter does only to purge a secret or to repair a ref."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence

from charter.git.graph import RawCommit
from charter.git.history import TreeBlob
from charter.git.repository import Repository

SCRATCH_REF = b"refs/charter-import"


def iter_file_versions(repo: Repository, ref: str) -> Iterator[TreeBlob]:
    """Yield every version of every file in the history of `ref`. A blob at two paths is yielded for each."""
    for line, _ in _export_history(repo, ref):
        if line.startswith(b"M "):
            _, _, blob, path = line.decode().rstrip("\n").split(" ", 3)
            yield TreeBlob(path, blob)


def rewrite_history(
    repo: Repository, ref: str, replacements: Mapping[TreeBlob, str | None], reword: Callable[[bytes], bytes]
) -> str:
    """Copy the history of `ref` with `replacements`, where None deletes a file. Return the tip. No ref is updated."""
    stream, mark = [], b""
    for line, message in _export_history(repo, ref):
        if message is not None:
            message = reword(message)
            line = b"data %d\n%b" % (len(message), message)
        elif line.startswith((b"commit ", b"reset ")):
            line = b"%b %b\n" % (line.split()[0], SCRATCH_REF)
        elif line.startswith(b"mark "):
            mark = line.split()[1]
        elif line.startswith(b"M "):
            _, mode, blob, path = line.decode().rstrip("\n").split(" ", 3)
            new_blob = replacements.get(TreeBlob(path, blob), blob)
            line = (f"M {mode} {new_blob} {path}\n" if new_blob else f"D {path}\n").encode()
        stream.append(line)
    return _run_fast_import(repo, stream, mark)


def _export_history(repo: Repository, ref: str) -> Iterator[tuple[bytes, bytes | None]]:
    """Yield each line of `git fast-export`, with the commit message if it is a `data` line."""
    stream = io.BytesIO(repo.run_git_bytes("fast-export", "--no-data", "--reencode=yes", ref))
    while line := stream.readline():
        yield line, stream.read(int(line.split()[1])) if line.startswith(b"data ") else None


def import_history(repo: Repository, commits: Sequence[tuple[RawCommit, Sequence[TreeBlob]]]) -> str:
    """Write a linear history from each commit's metadata and changed files, and return its tip. No ref moves."""
    stream = []
    for commit, files in commits:
        stream.append(b"commit %b\nmark :1\n%b" % (SCRATCH_REF, commit.signatures))
        stream.append(b"data %d\n%b\n" % (len(commit.message), commit.message))
        stream += [f"M 100644 {file.blob} {file.path}\n".encode() for file in files]
    return _run_fast_import(repo, [*stream, b"\n"], b":1")


def _run_fast_import(repo: Repository, stream: Sequence[bytes], tip_mark: bytes) -> str:
    # The closing reset drops the scratch ref before fast-import would create it.
    ending = b"get-mark %b\nreset %b\ndone\n" % (tip_mark, SCRATCH_REF)
    content = b"".join([*stream, ending])
    return repo.run_git("-c", "core.fsync=committed", "fast-import", "--quiet", "--done", stdin=content)
