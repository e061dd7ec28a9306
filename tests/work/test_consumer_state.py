"""The states in docs/review.md."""

import pytest

from charter.work.consumer_state import get_worst_state


@pytest.mark.parametrize("passing_state", ["caught up", "waived"])
@pytest.mark.parametrize("failing_state", ["waiting", "running", "failed", "blocked", "unapplied"])
def test_a_failing_state_is_worse_than_a_passing_state(passing_state, failing_state):
    assert get_worst_state([passing_state, failing_state, passing_state]) == failing_state


def test_a_document_without_consumers_has_no_state():
    assert get_worst_state([]) is None
