"""Durations, timestamps and text formatting."""

import pytest

from charter import text
from charter.errors import InvalidError


@pytest.mark.parametrize(
    ("duration", "expected_seconds"),
    [("90s", 90), ("30m", 1800), ("2h", 7200), ("7d", 604_800), ("1h30m", 5400), ("3650d", 315_360_000)],
)
def test_a_duration_is_parsed_to_seconds(duration, expected_seconds):
    assert text.parse_duration(duration) == expected_seconds


@pytest.mark.parametrize("duration", ["", "90", "m", "2w", "-1s", "1h30", "0s", "3651d", "3650d1s"])
def test_a_malformed_or_out_of_range_duration_is_rejected(duration):
    with pytest.raises(InvalidError, match=f"'{duration}'"):
        text.parse_duration(duration)


@pytest.mark.parametrize(("seconds", "expected"), [(90, "90s"), (1800, "30m"), (7200, "2h"), (604_800, "7d")])
def test_a_duration_is_formatted_as_users_write_it(seconds, expected):
    assert text.format_duration(seconds) == expected


@pytest.mark.parametrize(
    ("seconds", "timestamp"), [(0, "1970-01-01T00:00:00.000000Z"), (86_400.5, "1970-01-02T00:00:00.500000Z")]
)
def test_timestamps_are_fixed_width_utc(seconds, timestamp):
    assert (text.to_timestamp(seconds), text.from_timestamp(timestamp)) == (timestamp, seconds)


@pytest.mark.parametrize(
    ("value", "limit", "expected"),
    [("a\r\n\tb\n", None, "a b"), ("\x1b[31mred\x1b[0m", None, "red"), ("abcd", 4, "abcd"), ("abcde", 4, "abc…")],
)
def test_a_single_line_has_no_control_codes_and_fits_the_limit(value, limit, expected):
    assert text.to_single_line(value, limit) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [("a\n\tb", "a\n\tb"), ("\x1b[1;31mred", "red"), ("a\x07b", "a\ufffdb"), ("a\u202eb", "a\ufffdb")],
)
def test_control_codes_are_removed_or_replaced(value, expected):
    assert text.strip_control_codes(value) == expected


@pytest.mark.parametrize(("count", "expected"), [(0, "0 runs"), (1, "1 run"), (1200, "1,200 runs")])
def test_a_count_pluralizes_its_noun(count, expected):
    assert text.format_count(count, "run") == expected


@pytest.mark.parametrize(("names", "expected"), [("", ""), ("abc", "a, b, c"), ("abcde", "a, b, c and 2 more")])
def test_a_long_list_is_truncated(names, expected):
    assert text.format_list(list(names)) == expected


@pytest.mark.parametrize(
    ("content", "expected"), [("a", "```md\na\n```"), ("a\n", "```md\na\n```"), ("````", "`````md\n````\n`````")]
)
def test_a_fence_is_longer_than_any_fence_in_its_content(content, expected):
    assert text.fence_code(content, "md") == expected
