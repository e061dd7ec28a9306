"""Classifies the errors that end a model's run without a report."""

import re
from typing import Literal

ErrorKind = Literal["login", "quota", "model", "service", "connection", "overflow", "budget", "turns", "other"]

UNAVAILABLE_ERRORS: tuple[ErrorKind, ...] = ("login", "quota", "model", "service", "connection")
"""Errors unrelated to the work: any other packet would fail in the same way."""
BLOCKING_ERRORS: tuple[ErrorKind, ...] = (*UNAVAILABLE_ERRORS, "overflow", "budget")
"""Errors for which a retry would fail in the same way, at best without cost."""

# Codex and Letta Code give no error codes, so the message is matched. The first matching pattern wins.
ERROR_PATTERNS: dict[ErrorKind, str] = {
    "budget": r"cost budget reached",
    "overflow": r"prompt is too long|ran out of room|context.(window|length)|exceeds the maximum length"
    r"|input exceeds|request_too_large",
    "quota": r"quota|usage limit|hit your .{0,20}limit|credit balance|(out of|enough|insufficient).credits|billing",
    "service": r"rate.limit|overloaded|high demand|at capacity",
    "login": r"authenticat|unauthorized|api.key|not logged in|/login|sign in|refresh token|credential"
    r"|provider is not configured|missing environment variable",
    "model": r"model_not_found|(unknown|invalid) model|model.{0,80}(not supported|not exist|not found)",
    "connection": r"connection.(failed|error|refused)|unable to connect|ECONN|ENOTFOUND|fetch failed|timed out"
    r"|stream disconnected",
}
HTTP_ERRORS: dict[int, ErrorKind] = {
    401: "login",
    402: "quota",
    403: "login",
    404: "model",
    408: "connection",
    413: "overflow",
    429: "service",
}
ERROR_HINTS: dict[ErrorKind, str] = {
    "login": "{login}",
    "quota": "Wait until the usage limit resets, or raise it. Then run again.",
    "model": "Check the base URL, or choose a model with `{update} --model NAME`.",
    "service": "The provider is busy or limits the rate. Run again later.",
    "connection": "Check the network, the proxy and the base URL. Then run again.",
    "overflow": "Split the spec, or make packets smaller with `{update} --budget BYTES`.",
    "budget": "Raise the lower of `charter run --max-cost USD` and `{update} --set maxCost=USD`.",
    "turns": "Allow more with `{update} --set maxTurns=N`.",
    "other": "",
}


def classify_error(message: str, status: int | None = None) -> ErrorKind:
    """Classify an error by its `message` and HTTP `status`. Without `status`, one is parsed from `message`."""
    if not status and (match := re.search(r"(?:^|status:? )([45]\d\d)\b", message)):
        status = int(match[1])
    by_status: ErrorKind = "service" if status and status >= 500 else HTTP_ERRORS.get(status or 0, "other")
    if by_status == "login":
        return by_status
    matching_kinds = (kind for kind, pattern in ERROR_PATTERNS.items() if re.search(pattern, message, re.IGNORECASE))
    return next(matching_kinds, by_status)
