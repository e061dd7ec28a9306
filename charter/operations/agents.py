"""Identifies the calling run, for front ends that serve it."""

from typing import Any, NamedTuple

from charter.authoring.authors import get_run_redactor
from charter.errors import InvalidError
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.runs import Request
from charter.runs.redaction import Redactor


class CallingRun(NamedTuple):
    consumer_id: str
    redactor: Redactor

    def redact_secrets(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.redact_secrets(element) for element in value]
        return self.redactor.redact_text(value) if isinstance(value, str) else value


@operation
def get_calling_run(project: Project) -> CallingRun:
    with project.open_read() as context:
        request = context.index.get(Request, project.request_id)
        if request is None or request.status != "executing":
            raise InvalidError("CHARTER_REQUEST is not the id of a request that is running in this clone.", "Unset it.")
        return CallingRun(request.consumer_id, get_run_redactor(context, request))
