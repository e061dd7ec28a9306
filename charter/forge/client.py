"""A JSON-over-HTTP client for one forge, with an overall timeout. The token is sent only to `api_url`."""

import time
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from itertools import count
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from charter.errors import UnavailableError
from charter.forge.rate_limits import get_retry_delay
from charter.text import strip_control_codes, to_single_line

PAGE_SIZE = 100
MAX_REASON_BYTES = 2000
HINTS_BY_STATUS = {
    401: "Check that the token is valid.",
    403: "Give the token the right to write to pull requests. A fork's pull request gets no such token.",
    404: "Check the API URL, the repository and the number, and that the token may see them.",
}


class ForgeError(UnavailableError):
    default_code = "forge"

    def __init__(self, message: str, hint: str, status: int | None = None) -> None:
        super().__init__(message, hint)
        self.status = status


class NoRedirectHandler(HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class ForgeClient:
    def __init__(self, api_url: str, token: str, timeout: float) -> None:
        """`timeout` is the total for all requests, including the delays after rate limit responses."""
        self._api_url = api_url
        self._token = token
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._opener = build_opener(NoRedirectHandler)

    def call_api[T](self, method: str, path: str, response_type: type[T], body: object = None) -> T:
        return self._request_json(method, path, response_type, body)[0]

    def iterate_pages[T](self, path: str, response_type: type[list[T]]) -> Iterator[T]:
        page, has_more = 0, True
        while has_more:
            page += 1
            # The Link header only signals another page. Its URL is untrusted, so it is never requested with the token.
            items, links = self._request_json("GET", f"{path}?per_page={PAGE_SIZE}&page={page}", response_type, None)
            yield from items
            has_more = bool(items) and 'rel="next"' in links

    def _request_json[T](self, method: str, path: str, response_type: type[T], body: object) -> tuple[T, str]:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "charter",
        }
        url = self._api_url + path
        request = Request(url, None if body is None else msgspec.json.encode(body), headers, method=method)
        try:
            with self._send_request(request) as response:
                link_header = response.headers.get("Link", "")
                return msgspec.json.decode(self._read_body(response), type=response_type), link_header
        except msgspec.DecodeError as error:
            raise ForgeError(f"{url} returned an invalid API response: {error}.", "Check the API URL.") from None
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            if isinstance(reason, TimeoutError):
                message = f"{self._api_url} did not answer within {self._timeout:g} s."
                raise ForgeError(message, "Try again, or raise --timeout.") from None
            message = f"{self._api_url} cannot be reached: {self._sanitize_text(str(reason))}"
            raise ForgeError(message, "Check the API URL and the network.") from None

    def _send_request(self, request: Request) -> HTTPResponse:
        """Return the successful response to `request`, retrying after rate limits until the deadline."""
        request_line = f"{request.method} {request.full_url}"
        for retry_count in count():
            try:
                response: HTTPResponse = self._opener.open(request, timeout=self._get_remaining_seconds())
                break
            except HTTPError as error:
                with error:
                    reason = self._sanitize_text(error.read(MAX_REASON_BYTES).decode(errors="replace"))
                delay = get_retry_delay(error.code, error.headers, reason, retry_count)
                if delay is None:
                    raise self._build_http_error(request_line, error, reason) from None
                if time.monotonic() + delay >= self._deadline:
                    # `status` stays None, since callers interpret 403 as a missing permission.
                    raise ForgeError(
                        f"{request_line} exceeded a rate limit ({error.code}): {reason}",
                        f"A retry in {delay:.0f} s would exceed the timeout of {self._timeout:g} s. "
                        "Try again after that delay, or raise --timeout.",
                    ) from None
                time.sleep(delay)
        return response

    def _read_body(self, response: HTTPResponse) -> bytes:
        chunks = []
        while self._get_remaining_seconds() and (chunk := response.read1()):
            chunks.append(chunk)
        return b"".join(chunks)

    def _get_remaining_seconds(self) -> float:
        remaining_seconds = self._deadline - time.monotonic()
        if remaining_seconds <= 0:
            raise TimeoutError
        return remaining_seconds

    def _build_http_error(self, request_line: str, error: HTTPError, reason: str) -> ForgeError:
        if 300 <= error.code < 400:
            location = self._sanitize_text(error.headers.get("Location", "nowhere"))
            hint = "Charter follows no redirect with a token. Give the current --api-url and --repository."
            return ForgeError(f"{request_line} was redirected to {location}", hint, error.code)
        hint = HINTS_BY_STATUS.get(error.code, "Try again later." if error.code >= 500 else "Fix the reported error.")
        return ForgeError(f"{request_line} was refused with {error.code}: {reason}", hint, error.code)

    def _sanitize_text(self, text: str) -> str:
        return strip_control_codes(to_single_line(text.replace(self._token, "***").strip(), 300))
