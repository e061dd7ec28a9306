"""Parsing and formatting of durations, timestamps and text, for every layer."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from charter.errors import InvalidError

UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
MAX_DURATION_SECONDS = 3650 * UNIT_SECONDS["d"]
SHORT_ID_LENGTH = 8
COLOUR_CODE = r"\x1b\[[\d;]*m"
CONTROL_CODE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def parse_duration(text: str) -> float:
    """Return the number of seconds in a duration such as `90s`, `30m`, `2h`, `7d` or `1h30m`."""
    compact = text.replace(" ", "").lower()
    if not re.fullmatch(r"(\d+(\.\d+)?[dhms])+", compact):
        raise InvalidError(f"'{text}' is not a duration.", "Write it as 90s, 30m, 2h or 7d.")
    seconds = sum(float(count) * UNIT_SECONDS[unit] for count, unit in re.findall(r"([\d.]+)(\w)", compact))
    if not 0 < seconds <= MAX_DURATION_SECONDS:
        raise InvalidError(f"The duration '{text}' is out of range.", "Use more than 0s and at most 3650d.")
    return seconds


def format_duration(seconds: float) -> str:
    for unit, unit_seconds in UNIT_SECONDS.items():
        if seconds >= unit_seconds * 2:
            return f"{seconds / unit_seconds:.0f}{unit}"
    return f"{seconds:.1f}s"


def to_timestamp(seconds: float) -> str:
    """Format Unix time as ISO 8601 in UTC. The width is fixed, so that timestamps sort as strings."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def from_timestamp(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def shorten_id(record_id: str | None) -> str:
    return (record_id or "")[:SHORT_ID_LENGTH]


def to_single_line(text: str, limit: int | None = None) -> str:
    """Return `text` as one line of at most `limit` characters, safe for a commit subject, trailer or heading."""
    if not text.isprintable():
        text = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", re.sub(COLOUR_CODE, "", text)).split())
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[str], limit: int = 3) -> str:
    joined = ", ".join(names[:limit])
    return joined if len(names) <= limit else f"{joined} and {len(names) - limit:,} more"


def strip_control_codes(text: str) -> str:
    """Remove colour codes from `text`, and replace other terminal and bidirectional control codes with U+FFFD."""
    if text.isprintable():
        return text
    return re.sub(CONTROL_CODE, "\ufffd", re.sub(COLOUR_CODE, "", text).replace("\r\n", "\n"))


def fence_code(content: str, language: str) -> str:
    """Wrap `content` in a Markdown fence longer than any inside it, so it cannot escape and pose as Charter's text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", content))])
    return f"{fence}{language}\n{content.removesuffix('\n')}\n{fence}"
