"""The FastAPI application and its OpenAPI document."""

from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from starlette.exceptions import HTTPException

from charter.errors import CharterError
from charter.operations.signatures import build_input_error
from charter.web.assets import Assets
from charter.web.endpoints import Endpoint
from charter.web.middleware import SecurityMiddleware
from charter.web.replies import ErrorReply, build_error_response, convert_error
from charter.web.routes import ROUTES
from charter.web.served_repository import ServedRepository
from charter.web.stream import stream_events

SEE_OPENAPI = "See /openapi.json."


def create_app(repositories: Mapping[str, ServedRepository]) -> SecurityMiddleware:
    """Return the ASGI application. `repositories` is keyed by bearer token."""
    # FastAPI's documentation pages are disabled because they load third-party scripts.
    app = FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False)
    assets = Assets()
    app.add_route("/", assets.serve_page, include_in_schema=False)
    app.add_route("/static/{name:path}", assets.serve_file, include_in_schema=False)
    app.add_api_route("/api/events/stream", stream_events, operation_id="stream_events", tags=["events"])
    endpoints = [Endpoint(route) for route in ROUTES]
    for endpoint in endpoints:
        endpoint.register_route(app)
    for error_type in (CharterError, RequestValidationError, HTTPException):
        app.add_exception_handler(error_type, _handle_error)
    documented = [endpoint for endpoint in endpoints if endpoint.route.include_in_schema]
    app.openapi = cache(lambda: _build_openapi(app, documented))  # type: ignore[method-assign]
    return SecurityMiddleware(app, repositories)


async def _handle_error(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = build_input_error(error.errors(), SEE_OPENAPI)
    if isinstance(error, CharterError):
        return convert_error(error)
    assert isinstance(error, HTTPException)
    code = "not-found" if error.status_code == HTTPStatus.NOT_FOUND else "usage"
    response = build_error_response(error.status_code, code, f"{error.detail}.", SEE_OPENAPI)
    response.headers.update(error.headers or {})
    return response


def _build_openapi(app: FastAPI, endpoints: list[Endpoint]) -> dict[str, Any]:
    """Return the OpenAPI document, with request schemas from FastAPI and response schemas from msgspec."""
    document = get_openapi(title="Charter", version=version("git-charter"), routes=app.routes)
    types = [ErrorReply, *(endpoint.response_type for endpoint in endpoints)]
    (error, *responses), schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    by_name = {endpoint.name: schema for endpoint, schema in zip(endpoints, responses, strict=True)}
    for operation in (method for methods in document["paths"].values() for method in methods.values()):
        schema = by_name.get(operation["operationId"])
        content = {"application/json": {"schema": schema}} if schema else {"text/event-stream": {}}
        operation["responses"] = {
            "200": {"description": "Done", "content": content},
            "default": {"description": "Refused", "content": {"application/json": {"schema": error}}},
        }
    inputs = {name: schema for name, schema in document["components"]["schemas"].items() if "Validation" not in name}
    bearer = {"type": "http", "scheme": "bearer"}
    document["components"] = {"schemas": inputs | schemas, "securitySchemes": {"token": bearer}}
    document["security"] = [{"token": []}]
    return document
