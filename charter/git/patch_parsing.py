"""Reconstructs the whole files on both sides of a patch, which a three-way merge needs."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from charter.git.file_versions import REGULAR_MODE, FileChangeVersions, FileVersion, PatchConflictError, TemporaryIndex
from charter.git.process import GitError
from charter.git.repository import Repository
from charter.git.scratch import IndexEntry

CONTEXT_LINE_COUNT = 3
MODE_PATTERNS = (
    re.compile(rb"^(?:old mode|deleted file mode|index \S+) (\d+)$", re.MULTILINE),
    re.compile(rb"^(?:new mode|new file mode|index \S+) (\d+)$", re.MULTILINE),
)


class FilePatch(NamedTuple):
    diff: bytes
    blobs: tuple[str | None, str | None]  # The blob before and after, or None where the file is absent.


def reconstruct_versions(
    index: TemporaryIndex, file_patches: Mapping[str, FilePatch], current: Mapping[str, IndexEntry]
) -> dict[str, FileChangeVersions]:
    """Return both versions of each file.

    If either blob is readable, git derives the other from it. Otherwise the hunks are located in the `current` file.
    """
    changes: dict[str, FileChangeVersions] = {}
    for side, options in enumerate(((), ("--reverse",))):
        usable = {
            path: patch
            for path, patch in file_patches.items()
            if path not in changes and index.objects.has_all(patch.blobs[side])
        }
        if not usable:
            continue
        entries = {
            path: IndexEntry(f"{_parse_mode(diff, side):o}", blob)
            for path, (diff, blobs) in usable.items()
            if (blob := blobs[side])
        }
        index.set_entries(entries)
        try:
            diffs = b"".join(patch.diff for patch in usable.values())
            index.run_git("apply", "--cached", "--whitespace=nowarn", *options, stdin=diffs)
        except GitError as error:
            cause = error.message.splitlines()[-1].rpartition("error: ")[2]
            raise PatchConflictError(f"the stored patch does not match its recorded files ({cause})") from None
        readable, derived = index.read_versions(entries), index.read_versions(index.get_entries())
        before, after = (derived, readable) if side else (readable, derived)
        changes |= {path: FileChangeVersions(before.get(path), after.get(path)) for path in usable}
    for path in sorted(file_patches.keys() - changes.keys()):
        if path not in current:
            raise PatchConflictError(f"{path} does not exist")
        changes[path] = _locate_hunks(path, file_patches[path].diff, index.objects.read(current[path].blob))
    return changes


def split_patch(repo: Repository, patch: bytes) -> dict[str, bytes]:
    """Return each path's part of `patch`. A type change has two sections, a deletion and a creation."""
    rows = repo.run_git_bytes("apply", "--numstat", "-z", "--whitespace=nowarn", stdin=patch).split(b"\0")[:-1]
    sections: dict[str, bytes] = {}
    for row, section in zip(rows, filter(None, re.split(rb"(?m)^(?=diff --git )", patch)), strict=False):
        path = os.fsdecode(row.split(b"\t", 2)[2])
        sections[path] = sections.get(path, b"") + section
    return sections


def _parse_mode(section: bytes, side: int) -> int:
    match = MODE_PATTERNS[side].search(section)
    return int(match[1], 8) if match else REGULAR_MODE


def _locate_hunks(path: str, section: bytes, content: bytes) -> FileChangeVersions:
    """Return `content` with no hunk and with every hunk. Unlike `git apply`, never choose between two matches."""
    if b"\nGIT binary patch\n" in section:
        raise PatchConflictError(f"{path} is binary and has other edits")
    outputs, position = [b"", b""], 0
    for hunk in re.split(rb"(?m)^@@ .*\n", section)[1:]:
        lines = re.findall(rb"(?m)^([ +-])(.*\n)(\\.*\n)?", hunk)
        images = [
            b"".join(text[:-1] if no_newline else text for sign, text, no_newline in lines if sign != excluded)
            for excluded in (b"+", b"-")
        ]
        # A hunk has less context only at the start or the end of the file.
        signs, context = b"".join(line[0] for line in lines), b" " * CONTEXT_LINE_COUNT
        start = rb"(?m)^" if signs.startswith(context) else rb"\A"
        end = b"" if signs.endswith(context) else rb"\Z"
        spans = [
            match.span(1)
            for image in images
            for match in re.finditer(b"%b(?=(%b)%b)" % (start, re.escape(image), end), content)
        ]
        # If the context repeats, a single match may be a duplicate of a hunk that has since been edited.
        contexts = (lines[:CONTEXT_LINE_COUNT], lines[-CONTEXT_LINE_COUNT:])
        context_repeats = all(content.count(b"".join(line[1] for line in part)) > 1 for part in contexts)
        if len(spans) > 1 or (context_repeats and signs.startswith(context) and signs.endswith(context)):
            raise PatchConflictError(f"{path} has other edits, and a hunk's context matches several positions")
        if not spans or spans[0][0] < position:
            raise PatchConflictError(f"{path} has other edits inside a hunk")
        unchanged = content[position : spans[0][0]]
        outputs = [output + unchanged + image for output, image in zip(outputs, images, strict=True)]
        position = spans[0][1]
    versions = (FileVersion(_parse_mode(section, side), head + content[position:]) for side, head in enumerate(outputs))
    return FileChangeVersions(*versions)
