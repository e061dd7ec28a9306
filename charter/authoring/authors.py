"""Determines the author of a write (a person or a calling run), and validates and redacts its text."""

from typing import TYPE_CHECKING

from charter.context import Context
from charter.errors import InvalidError
from charter.records.consumers import Consumer, Registration
from charter.records.entries import Session
from charter.records.runs import Request
from charter.store.transaction import Transaction
from charter.text import to_single_line

if TYPE_CHECKING:
    from charter.runs.redaction import Redactor

MAX_NAME_CHARACTERS = 200


def get_author(transaction: Transaction, context: Context, name: str | None = None) -> str:
    """Return the calling run's consumer id, or else `name`, the session's agent or the git user name."""
    if request := context.index.get(Request, transaction.caused_by):
        return request.consumer_id
    session = context.index.get(Session, transaction.session_id)
    given_name = to_single_line(name or "", MAX_NAME_CHARACTERS).strip()
    return given_name or (session.agent if session else context.repo.user_name)


def redact_secrets(transaction: Transaction, context: Context, text: str) -> str:
    """Return `text`, redacted like the calling run's output if the caller is a run."""
    request = context.index.get(Request, transaction.caused_by)
    return get_run_redactor(context, request).redact_text(text) if request else text


def get_run_redactor(context: Context, request: Request) -> Redactor:
    """Return a redactor for the secrets that `request` started with. Its tree's consumer file may differ."""
    from charter.runs.environment import create_redactor

    registration = context.index.get(Registration, request.registration_id)
    consumer = registration.consumer if registration else context.registry.consumers.get(request.consumer_id)
    return create_redactor(consumer or Consumer(id=""))


def require_text(noun: str, text: str, max_length: int) -> str:
    if not text.strip():
        raise InvalidError(f"The {noun} is empty.", "Write something.")
    if len(text) > max_length:
        raise InvalidError(f"The {noun} is over {max_length:,} characters.", "Shorten it, or put the text in a spec.")
    return text.strip()
