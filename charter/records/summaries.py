"""Separates a run's summary into the part that may be published and the raw output that it quotes."""

import re

from charter.records.base import LOCAL_MARKER
from charter.records.consumers import MODEL_RUNNERS
from charter.records.runs import Request

QUOTED_OUTPUT = re.compile(r"^(?:Claude Code|Codex|Letta Code):|The report is not valid|Not permitted:")
"""In the summary of an agent CLI that exited with 0, these precede an error event, a final message or tool calls."""


def get_shareable_summary(request: Request) -> str | None:
    """Return `request.result_text` without stderr, error events, tool calls and OS or git errors.

    The result depends only on stored fields, so it is the same in every clone and for records of any version.
    """
    summary = request.result_text
    if not summary:
        return summary
    if request.ended_by == "unavailable":
        return f"The run could not be carried out: {LOCAL_MARKER}"
    if request.runner_kind not in MODEL_RUNNERS:
        return summary
    if request.exit_code and not request.ended_by:
        return f"The runner failed with exit code {request.exit_code}: {LOCAL_MARKER}"
    match = QUOTED_OUTPUT.search(summary)
    return f"{summary[: match.end()]} {LOCAL_MARKER}" if match else summary
