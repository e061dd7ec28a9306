"""Middleware that checks host, origin, token and body size. The server can run commands, so it denies by default."""

import hmac
import re
from collections.abc import Mapping
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from charter.web.replies import build_error_response
from charter.web.served_repository import ServedRepository

MAX_BODY_BYTES = 12 * 1024 * 1024  # Fits the largest spec after JSON escaping.
LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
SECURITY_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; object-src 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


class RequestRejectedError(Exception):
    def __init__(self, status: HTTPStatus, code: str, message: str, hint: str) -> None:
        self.response = build_error_response(status, code, message, hint)


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, repositories: Mapping[str, ServedRepository]) -> None:
        self._app = app
        self._repositories = {token.encode(): repo for token, repo in repositories.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                response_headers = MutableHeaders(scope=message)
                for name, value in SECURITY_HEADERS.items():
                    response_headers.setdefault(name, value)
            await send(message)

        try:
            headers = Headers(scope=scope)
            _check_host_and_origin(headers)
            if scope["path"].startswith("/api"):
                scope["repository"] = self._authenticate_request(headers)
                receive = await _buffer_body(headers, receive)
        except RequestRejectedError as error:
            return await error.response(scope, receive, send_with_headers)
        return await self._app(scope, receive, send_with_headers)

    def _authenticate_request(self, headers: Headers) -> ServedRepository:
        scheme, _, credential = headers.get("authorization", "").partition(" ")
        presented = credential.strip().encode()
        matches = [repo for token, repo in self._repositories.items() if hmac.compare_digest(token, presented)]
        if scheme.lower() == "bearer" and matches:
            return matches[0]
        hint = "Send `Authorization: Bearer TOKEN`, with the token that `charter serve` printed."
        error = RequestRejectedError(HTTPStatus.UNAUTHORIZED, "unauthorized", "The token is missing or wrong.", hint)
        error.response.headers["www-authenticate"] = "Bearer"
        raise error


def _check_host_and_origin(headers: Headers) -> None:
    """Raise `RequestRejectedError` for a foreign Host or Origin, to block DNS rebinding and cross-site requests."""
    host = headers.get("host", "")
    if not LOOPBACK_HOST.fullmatch(host):
        description = "This server answers only as localhost."
        raise RequestRejectedError(HTTPStatus.FORBIDDEN, "host", description, "Use 127.0.0.1.")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        hint = "Use the workspace at this server's own address."
        raise RequestRejectedError(HTTPStatus.FORBIDDEN, "origin", "Requests from other sites are refused.", hint)


async def _buffer_body(headers: Headers, receive: Receive) -> Receive:
    """Buffer up to `MAX_BODY_BYTES` of the body, which can be chunked, and return a `Receive` that replays it."""
    body, size = bytearray(), int(headers.get("content-length", 0))
    message: Message = {"more_body": True}
    while message.get("more_body") and max(size, len(body)) <= MAX_BODY_BYTES:
        message = await receive()
        body += message.get("body", b"")
    if max(size, len(body)) > MAX_BODY_BYTES:
        description = f"The body is over {MAX_BODY_BYTES // 2**20} MB."
        hint = "Send a smaller body."
        raise RequestRejectedError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too-large", description, hint)
    unread = [{**message, "body": bytes(body)}]

    async def replay_body() -> Message:
        return unread.pop() if unread else await receive()

    return replay_body
