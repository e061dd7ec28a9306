"""Merging loses no write, reopens no finished work and is independent of order. See spec/sharing.md."""

import pytest

from charter.records.merging import merge_records, withhold_text
from charter.records.work import Delivery
from tests.builders import build_item, build_request

DONE = Delivery(outcome="done", claims=1, revision=2)


@pytest.mark.parametrize(
    ("expected", "discarded"),
    [
        pytest.param(DONE, Delivery(claims=2, revision=9), id="finished over a later claim"),
        pytest.param(DONE, Delivery(outcome="failed", claims=3), id="finished over failed"),
        pytest.param(Delivery(reopenings=1), DONE, id="retried over finished"),
        pytest.param(Delivery(claims=2), Delivery(claims=1, revision=9), id="later claim over offline writes"),
    ],
)
def test_the_more_advanced_delivery_wins(expected, discarded):
    left, right = (build_item(deliveries={"impl": delivery}) for delivery in (expected, discarded))
    assert merge_records(left, right).deliveries == merge_records(right, left).deliveries == {"impl": expected}


@pytest.mark.parametrize(
    ("expected", "discarded"),
    [
        (build_request(status="executing"), build_request(status="planned")),
        (build_request(status="executed"), build_request(status="executing")),
        (build_request(duration_ms=5), build_request(status="failed", ended_by="cancelled")),
        (build_request(result_text="In /a"), build_request(result_text="In [kept local]")),
        (build_item(title="Title"), withhold_text(build_item(title="Title"))),
    ],
)
def test_the_more_advanced_or_more_complete_copy_wins(expected, discarded):
    assert merge_records(expected, discarded) == merge_records(discarded, expected) == expected


def test_the_deliveries_of_different_consumers_are_united():
    left, right = (build_item(matched_consumer_ids=[name], deliveries={name: DONE}) for name in ("docs", "impl"))
    expected = build_item(matched_consumer_ids=["docs", "impl"], deliveries={"docs": DONE, "impl": DONE})
    assert merge_records(left, right) == merge_records(right, left) == expected


def test_withholding_blanks_the_text_and_keeps_the_state():
    assert withhold_text(build_item(title="Title", body="Body", priority=5)) == build_item(priority=5, withheld=True)
