"""Converts a `Route` to a FastAPI endpoint."""

import inspect
import json
import re
from annotationlib import ForwardRef
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, get_origin

from fastapi import Body, FastAPI, Path, Query, Request, Response
from pydantic import BaseModel

from charter.errors import InvalidError
from charter.operations.signatures import COUNT, Parameters, build_model, get_parameters, get_signature
from charter.packets.storage import PacketCheck
from charter.packets.views import PacketView
from charter.project.project import Project
from charter.web.replies import build_json_response
from charter.web.routes import ID_ALIASES, Route
from charter.web.served_repository import ServedRepository

PAGING: Parameters = {"limit": (COUNT | None, None), "offset": (COUNT, 0)}


class Endpoint:
    def __init__(self, route: Route) -> None:
        self.route = route
        self.method, self.path = route.method_and_path.split()
        self._signature = get_signature(route.operation)
        self.response_type = _get_return_type(route.operation)
        self.name = route.operation_id or route.operation.__name__
        self._is_paged = self.method == "GET" and get_origin(self.response_type) is list
        self._has_id = "{id" in self.path
        self._fields = get_parameters(route.operation)
        if self._has_id:
            del self._fields[next(iter(self._fields))]
        self._fields |= PAGING if self._is_paged else {}

    def register_route(self, app: FastAPI) -> None:
        async def endpoint(request: Request, id: str | None = None, payload: BaseModel | None = None) -> Response:
            _check_unique_names(request.query_params.multi_items())
            if payload and self.method != "GET":
                json.loads(await request.body(), object_pairs_hook=_check_unique_names)
            values = {name: getattr(payload, name) for name in payload.model_fields_set} if payload else {}
            return await self._handle_request(request, [id] if self._has_id else [], values)

        endpoint.__signature__ = inspect.Signature(self._build_parameters())  # type: ignore[attr-defined]
        app.add_api_route(
            f"/api{self.path}",
            endpoint,
            methods=[self.method],
            operation_id=self.name,
            summary=self.name.replace("_", " ").capitalize(),
            description=inspect.getdoc(self.route.operation) or "",
            tags=[self.path.split("/")[1]],
            include_in_schema=self.route.include_in_schema,
        )

    def _build_parameters(self) -> list[inspect.Parameter]:
        def make_param(name: str, annotation: object, default: object = inspect.Parameter.empty) -> inspect.Parameter:
            return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)

        parameters = [make_param("request", Request)]
        if self._has_id:
            parameters.append(make_param("id", Annotated[str, Path(description="An id, or a unique prefix.")]))
        if self._fields:
            title = re.sub(r"(?:^|_)(.)", lambda match: match[1].upper(), self.name)
            model: Any = build_model(title, self._fields, {**ID_ALIASES, **self.route.aliases})
            if self.method == "GET":
                parameters.append(make_param("payload", Annotated[model, Query()]))
            elif any(default is ... for _, default in self._fields.values()):
                parameters.append(make_param("payload", Annotated[model, Body()]))
            else:
                parameters.append(make_param("payload", Annotated[model | None, Body()], None))
        return parameters

    async def _handle_request(self, request: Request, arguments: list[str | None], values: dict[str, Any]) -> Response:
        repository: ServedRepository = request.scope["repository"]
        operation = self.route.operation
        offset, limit = (values.pop("offset", 0), values.pop("limit", None)) if self._is_paged else (0, None)
        if limit is not None and "limit" in self._signature.parameters:
            # Fetch one extra item to detect whether there is a next page.
            values["limit"] = offset + limit + 1

        def call_operation(project: Project) -> Response:
            if "stop" in self._signature.parameters:
                value = repository.run_cancellable(lambda stop: operation(project, *arguments, **values, stop=stop))
                return build_json_response(value)
            value = operation(project, *arguments, **values)
            return self._paginate_items(request, value, offset, limit) if self._is_paged else build_json_response(value)

        return await repository.run_in_thread(call_operation, is_slow=self.route.is_slow)

    def _paginate_items(self, request: Request, items: list[object], offset: int, limit: int | None) -> Response:
        direction = -1 if self.route.pages_from_end else 1
        rest = items[::direction][offset:]
        response = build_json_response(rest[:limit][::direction])
        if limit and rest[limit:]:
            response.headers["link"] = f'<{request.url.include_query_params(offset=offset + limit)}>; rel="next"'
        return response


def _check_unique_names(pairs: list[tuple[str, Any]]) -> None:
    """Raise `InvalidError` for a repeated query parameter or JSON key, since FastAPI keeps only the last value."""
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InvalidError(f"'{name}' can be given only once.", "Remove the other values.", code="usage")


def _get_return_type(operation: Callable[..., object]) -> Any:
    """Resolve the return annotation. Some operations import it only for type checking, to reduce start-up time."""
    annotation = get_signature(operation).return_annotation
    deferred = {"PacketView": PacketView, "PacketCheck": PacketCheck}
    return annotation.evaluate(locals=deferred) if isinstance(annotation, ForwardRef) else annotation
