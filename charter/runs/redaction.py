"""Redacts secrets from stored content. A process that has the same secrets can restore them."""

import json
import re
from collections.abc import Mapping

from charter.records.base import sha256
from charter.records.secrets import TOKEN_PATTERN

MIN_SECRET_LENGTH = 4
MIN_SECRET_LINE_LENGTH = 12  # For multi-line secrets. Shorter lines, like a lone brace, are too common to redact.
PLACEHOLDER = re.compile(rb"\[redacted:([\w.#]+)\]")
KEY_MATERIAL = re.compile(rb"(?<![A-Za-z0-9/])[A-Za-z0-9/][A-Za-z0-9+/=]{15,}")


class Redactor:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._labels: dict[bytes, bytes] = {}
        self.add_secrets(secrets)

    def add_secrets(self, secrets: Mapping[str, str]) -> None:
        for name, value in secrets.items():
            for suffix, encoding in _list_encodings(value).items():
                self._labels.setdefault(encoding.encode(errors="surrogateescape"), f"{name}{suffix}".encode())
        named = sorted((value for value, label in self._labels.items() if label[:1] != b"#"), key=len, reverse=True)
        self._pattern = re.compile(b"|".join([*map(re.escape, named), TOKEN_PATTERN.encode()]))

    def redact(self, content: bytes) -> bytes:
        return self._pattern.sub(self._replace_match, content)

    def redact_text(self, text: str) -> str:
        return self.redact(text.encode(errors="replace")).decode(errors="replace")

    def find_secrets(self, content: bytes) -> set[bytes]:
        """Return the named secrets and the tokens of a well-known shape in `content`."""
        return set(self._pattern.findall(content))

    def restore_secrets(self, content: bytes) -> bytes | None:
        """Restore the named secrets and the tokens that `redact` has seen. Return None if a placeholder is unknown."""
        values = {label: value for value, label in self._labels.items()}
        if not values.keys() >= set(PLACEHOLDER.findall(content)):
            return None
        return PLACEHOLDER.sub(lambda match: values[match[1]], content)

    def _replace_match(self, match: re.Match[bytes]) -> bytes:
        if match[0].startswith(b"-----BEGIN") and match[0] not in self._labels:
            # Redact line by line, which preserves a patch's line structure.
            return KEY_MATERIAL.sub(self._replace_match, match[0])
        # A hash reveals nothing about a random token. It would expose a password, so those are labeled by name.
        return b"[redacted:%b]" % self._labels.setdefault(match[0], b"#" + sha256(match[0])[:8].encode())


def _list_encodings(value: str) -> dict[str, str]:
    """Return the encodings of `value` by label suffix: raw, JSON-escaped, and each line as a patch splits it."""
    value = value.strip()
    if len(value) < MIN_SECRET_LENGTH:
        return {}
    lines = [line.strip() for line in value.splitlines()]
    long_lines = {f".{number}": line for number, line in enumerate(lines, 1) if len(line) >= MIN_SECRET_LINE_LENGTH}
    return {"": value, ".json": json.dumps(value)[1:-1], **long_lines}
