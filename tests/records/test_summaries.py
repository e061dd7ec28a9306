"""An agent's summary is shared as written, and the raw output that it quotes is not. See docs/sharing.md."""

import pytest

from charter.records.summaries import get_shareable_summary
from tests.builders import build_request


@pytest.mark.parametrize(
    ("runner_kind", "summary", "fields", "expected"),
    [
        ("codex", None, {}, None),
        ("codex", "Added login.", {}, "Added login."),
        ("script", "Two tests fail.", {"exit_code": 1}, "Two tests fail."),
        ("codex", "Codex: raw error", {}, "Codex: [kept local]"),
        ("claude-code", "Done. Not permitted: Bash(ls)", {}, "Done. Not permitted: [kept local]"),
        ("letta", "The report is not valid: raw", {}, "The report is not valid [kept local]"),
        ("codex", "raw stderr", {"exit_code": 2}, "The runner failed with exit code 2: [kept local]"),
        ("script", "raw error", {"ended_by": "unavailable"}, "The run could not be carried out: [kept local]"),
    ],
)
def test_quoted_output_is_replaced_by_the_marker(runner_kind, summary, fields, expected):
    assert get_shareable_summary(build_request(runner_kind=runner_kind, result_text=summary, **fields)) == expected
