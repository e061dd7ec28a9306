"""Detects rate limit responses and computes the delay before a retry."""

import re
import time
from contextlib import suppress
from datetime import UTC
from email.message import Message
from email.utils import parsedate_to_datetime

DEFAULT_DELAY_SECONDS = 60  # GitHub's documented minimum for a rate limit response that specifies no delay.
SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")


def get_retry_delay(status: int, headers: Message, body: str, retry_count: int) -> float | None:
    """Return the seconds to wait before the next retry, or None if the response is not a rate limit.

    The minimum delay doubles with `retry_count`, so a zero delay or a skewed clock causes no busy loop.
    """
    is_quota_exhausted = headers.get("X-RateLimit-Remaining", "").strip() == "0"
    has_indicator = "Retry-After" in headers or is_quota_exhausted or "rate limit" in body.lower()
    if not (status == 429 or (status == 403 and has_indicator)):
        return None
    delays = [_parse_retry_after(headers.get("Retry-After", "").strip())]
    if is_quota_exhausted and SECONDS.fullmatch(reset_time := headers.get("X-RateLimit-Reset", "").strip()):
        delays.append(float(reset_time) - time.time())
    backoff_factor = 2.0**retry_count
    valid_delays = [delay for delay in delays if delay is not None]
    return max(backoff_factor, *valid_delays) if valid_delays else DEFAULT_DELAY_SECONDS * backoff_factor


def _parse_retry_after(value: str) -> float | None:
    """Return the delay in `value`, which is a number of seconds or an HTTP date, or None if it is neither."""
    if SECONDS.fullmatch(value):
        return float(value)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(value)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    return None
