"""Which parts fit a packet's budget, and their order. See docs/runs.md. Literal parts need no repository."""

import pytest

from charter.packets.budget import Budget
from charter.records.runs import Omission, Part

PART = Part("contract", "T", "", text="é")
PROMPT = "# T\n\né\n".encode()  # 7 characters in 8 bytes.


@pytest.mark.parametrize(
    ("limit", "expected_prompt", "expected_omissions"),
    [(8, PROMPT, []), (7, b"", [Omission("contract", "T", None, 2)])],
)
def test_an_optional_part_fits_in_bytes_or_is_listed_as_omitted(limit, expected_prompt, expected_omissions):
    budget = Budget(None, limit)
    budget.add_optional(PART)
    assert (budget.assemble_prompt()[1], budget.omitted) == (expected_prompt, expected_omissions)


@pytest.mark.parametrize(("limit", "expected"), [(16, (True, 16)), (15, (False, 0))])
def test_a_group_of_parts_is_added_atomically(limit, expected):
    budget = Budget(None, limit)
    assert (budget.try_add_all([PART, PART]), budget.used_bytes) == expected


def test_a_required_part_can_exceed_the_limit():
    budget = Budget(None, 5)
    budget.add_required(PART)
    assert (budget.parts, budget.remaining_bytes) == ([PART], -3)


def test_the_prompt_is_ordered_by_role():
    roles = ["contract", "prompt", "change", "failure", "affected", "governed", "context", "neighbour", "history"]
    budget = Budget(None, 1000)
    for role in reversed(roles):
        budget.add_optional(Part(role, "T", "", text="text"))
    assert [part.role for part in budget.assemble_prompt()[0]] == roles
