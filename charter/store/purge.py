"""Removes secrets from the whole history of one of Charter's refs."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import msgspec

from charter.errors import InvalidError
from charter.git.history import TreeBlob
from charter.git.repository import Repository
from charter.git.rewriting import iter_file_versions, rewrite_history
from charter.records.documents import Version
from charter.records.purges import Purge, SecretLocation
from charter.store.store import read_record

MIN_SECRET_LENGTH = 8
PURGED_MARKER = b"[purged]"


class ScrubResult(NamedTuple):
    tip: str
    sightings: list[SecretLocation]


class Scrubber:
    def __init__(self, repo: Repository, secrets: Collection[str]) -> None:
        self._repo = repo
        self._is_escaped_by_secret = {
            raw: raw != secret.encode() for secret in secrets for raw in (secret.encode(), _escape_json(secret))
        }
        # Titles and subjects are truncated, which can leave a prefix of a secret.
        prefixes = {
            raw + "…".encode()
            for secret in secrets
            for size in range(MIN_SECRET_LENGTH, min(len(secret), 1000))
            for raw in (secret[:size].encode(), _escape_json(secret[:size]))
        }
        longest_first = sorted({*self._is_escaped_by_secret, *prefixes}, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)))

    def has_secret(self, content: bytes) -> bool:
        has_prefix = any(raw[:MIN_SECRET_LENGTH] in content for raw in self._is_escaped_by_secret)
        return has_prefix and bool(self._pattern.search(content))

    def redact_secrets(self, content: bytes) -> bytes:
        return self._pattern.sub(PURGED_MARKER, content) if self.has_secret(content) else content

    def scrub_history(self, ref: str) -> ScrubResult | None:
        """Write the history of `ref` without the secrets, or return None if it has none. `ref` is not updated."""
        files = list(dict.fromkeys(iter_file_versions(self._repo, ref)))
        replacements: dict[TreeBlob, str | None] = {}
        sightings = []
        for file, content in zip(files, self._repo.objects.read_many([file.blob for file in files]), strict=True):
            if self.has_secret(content):
                replacements[file] = self._write_redacted_blob(file, content)
                for raw, is_escaped in self._is_escaped_by_secret.items():
                    if (offset := content.find(raw)) >= 0:
                        sightings.append(SecretLocation(file.blob, offset, offset + len(raw), is_escaped))
        if not replacements:
            return None
        return ScrubResult(rewrite_history(self._repo, ref, replacements, self.redact_secrets), sightings)

    def _write_redacted_blob(self, file: TreeBlob, content: bytes) -> str | None:
        if file.path.startswith(f".charter/{Version.record_type}/") and not file.path.endswith(".json"):
            # A version is identified by its blob id, so the file is deleted instead of edited.
            return None
        redacted = self.redact_secrets(content)
        if _is_record(file.path, content) and not _is_record(file.path, redacted):
            raise InvalidError("That text is part of Charter's own records, such as an id.", "Nothing was purged.")
        return self._repo.odb.write_blob(redacted)


def make_redactor(repo: Repository, purges: list[Purge]) -> Callable[[bytes], bytes] | None:
    """Return a redactor for purged secrets, if any. A diff of the user's own history could reintroduce them."""
    secrets = {secret for purge in purges for secret in read_secrets(repo, purge)}
    return Scrubber(repo, secrets).redact_secrets if secrets else None


def read_secrets(repo: Repository, purge: Purge) -> set[str]:
    """Return the secrets of `purge` that can be read from blobs in this clone."""
    secrets = set()
    for location in purge.sightings:
        if content := repo.odb.read_blob(location.blob):
            raw = content[location.start : location.end]
            with suppress(ValueError, msgspec.DecodeError):
                secrets.add(msgspec.json.decode(b'"%b"' % raw, type=str) if location.is_escaped else raw.decode())
    return {secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH}


def _escape_json(text: str) -> bytes:
    return msgspec.json.encode(text)[1:-1]


def _is_record(path: str, content: bytes) -> bool:
    try:
        read_record(path, content)
    except ValueError, msgspec.DecodeError:
        return False
    return True
