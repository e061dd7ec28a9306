"""The statuses in docs/work.md, and claim expiry in docs/sharing.md."""

import pytest

from charter.records.work import Claim, Delivery, combine_statuses
from charter.text import to_timestamp


def build_claim(lease_seconds, **fields):
    return Claim("holder", "hash", to_timestamp(0), to_timestamp(lease_seconds), **fields)


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        (["claimed", "running"], "running"),
        (["failed", "claimed"], "claimed"),
        (["blocked", "failed"], "failed"),
        (["queued", "blocked"], "blocked"),
        (["done", "queued"], "queued"),
        (["ignored", "done"], "done"),
        (["ignored", "ignored"], "ignored"),
    ],
)
def test_an_item_has_the_status_with_the_highest_precedence(statuses, expected):
    assert combine_statuses(statuses) == combine_statuses(statuses[::-1]) == expected


@pytest.mark.parametrize(
    ("delivery", "expected"),
    [
        (Delivery(), "queued"),
        (Delivery(attempts=1), "queued"),
        (Delivery(claim=build_claim(101)), "claimed"),
        (Delivery(claim=build_claim(101, request_id="request")), "running"),
        (Delivery(claim=build_claim(99)), "queued"),
        (Delivery(outcome="seen"), "done"),
        (Delivery(outcome="blocked"), "blocked"),
    ],
)
def test_the_status_of_a_delivery_follows_its_outcome_and_claim(delivery, expected):
    assert delivery.get_status(to_timestamp(100)) == expected


@pytest.mark.parametrize(
    ("clone_id", "lease_seconds", "expected_seconds"), [("own", 100, 100), ("other", 100, 110), ("other", 1800, 1860)]
)
def test_another_clone_waits_a_tenth_of_the_lease_up_to_a_minute(clone_id, lease_seconds, expected_seconds):
    assert build_claim(lease_seconds, clone="own").get_reclaim_time(clone_id) == to_timestamp(expected_seconds)
