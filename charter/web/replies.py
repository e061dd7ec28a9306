"""HTTP responses, in the same JSON format as the CLI."""

from http import HTTPStatus

import msgspec
from starlette.responses import Response

from charter.errors import CharterError, ConflictError, NotFoundError, UnavailableError
from charter.records.base import Model

ERROR_STATUSES = (
    (NotFoundError, HTTPStatus.NOT_FOUND),
    (ConflictError, HTTPStatus.CONFLICT),
    (UnavailableError, HTTPStatus.SERVICE_UNAVAILABLE),
)


class Error(Model):
    code: str
    message: str
    hint: str


class ErrorReply(Model):
    """The body of an error response."""

    error: Error


def build_json_response(value: object, status: int = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def build_error_response(status: int, code: str, message: str, hint: str) -> Response:
    return build_json_response(CharterError(message, hint, code=code).to_json(), status)


def convert_error(error: CharterError) -> Response:
    status = next((status for cls, status in ERROR_STATUSES if isinstance(error, cls)), HTTPStatus.BAD_REQUEST)
    return build_json_response(error.to_json(), status)
