"""The table of retry delays in docs/ci.md."""

import time
from email import message_from_string

import pytest

from charter.forge.rate_limits import get_retry_delay

NOW = 1000
QUOTA_EXHAUSTED = "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1045\n"


@pytest.mark.parametrize(
    ("status", "headers", "body", "retry_count", "expected_seconds"),
    [
        (429, "Retry-After: 7", "", 0, 7),
        (403, "Retry-After: 7", "", 0, 7),
        (429, "Retry-After: Thu, 01 Jan 1970 00:17:00 GMT", "", 0, 20),
        (403, QUOTA_EXHAUSTED, "", 0, 45),
        (403, QUOTA_EXHAUSTED + "Retry-After: 7", "", 0, 45),
        (403, QUOTA_EXHAUSTED + "Retry-After: 90", "", 0, 90),
        (429, "", "", 0, 60),
        (429, "", "", 2, 240),
        (403, "", "A secondary rate limit applies.", 1, 120),
        (403, "", "Forbidden", 0, None),
        (403, "x-ratelimit-remaining: 9\nx-ratelimit-reset: 1045", "", 0, None),
        (503, "Retry-After: 7", "rate limit", 0, None),
    ],
)
def test_the_delay_follows_the_response(monkeypatch, status, headers, body, retry_count, expected_seconds):
    monkeypatch.setattr(time, "time", lambda: NOW)
    assert get_retry_delay(status, message_from_string(headers), body, retry_count) == expected_seconds
