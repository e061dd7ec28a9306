"""`request list`, `show`, `logs` and `cancel`."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from charter.errors import ConflictError
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.base import Model
from charter.records.runs import Request, RequestStatus
from charter.records.work import WorkItem
from charter.runs.run_directory import RunDirectory
from charter.runs.views import STREAMS, RequestDetail, build_request_view, read_output
from charter.sharing.facade import with_sharing
from charter.text import shorten_id

POLL_SECONDS = 0.1
CANCEL_TIMEOUT = 30


class RequestLogs(Model):
    id: str
    status: RequestStatus
    stdout_text: str
    stderr_text: str
    verify_text: str


@operation
def list_requests(
    project: Project, *, consumer: str | None = None, status: RequestStatus | None = None, limit: int | None = None
) -> list[Request]:
    """Return requests, oldest first. `limit` selects the newest."""
    with project.open_read() as context:
        consumer_id = context.registry.resolve_id(consumer) if consumer else None
        return context.index.find(Request, consumer_id=consumer_id, status=status, last=limit)


@operation
def show_request(project: Project, name: str) -> RequestDetail:
    with project.open_read() as context:
        return build_request_view(context, context.index.resolve(Request, name))


@operation
def request_logs(project: Project, name: str) -> RequestLogs:
    """Return the stored output or, if the request is running in this clone, its output so far."""
    with project.open_read() as context:
        request = context.index.resolve(Request, name)
        return RequestLogs(request.id, request.status, *(read_output(context, request, stream) for stream in STREAMS))


def follow_logs(project: Project, name: str) -> Iterator[tuple[str, str]]:
    """Yield (stream, text) as output is written, until the request ends."""
    with ExitStack() as stack:
        request = _load_request(project, name)
        run_directory, files = RunDirectory(project.repo, request.id), {}
        while True:
            is_live = _load_request(project, request.id).status == "executing" and run_directory.path.exists()
            for stream in STREAMS:
                if stream not in files and run_directory.get_log_path(stream).exists():
                    try:
                        # Keep the file open, so that its last lines are readable after the run directory is removed.
                        files[stream] = stack.enter_context(run_directory.get_log_path(stream).open("rb"))
                    except FileNotFoundError:
                        continue
                if file := files.get(stream):
                    position = file.tell()
                    file.seek(0 if file.seek(0, 2) < position else position)
                    if chunk := file.read():
                        yield stream, chunk.decode(errors="replace")
            if not is_live:
                break
            time.sleep(POLL_SECONDS)
        logs = request_logs(project, request.id)
        for stream, text in zip(STREAMS, (logs.stdout_text, logs.stderr_text, logs.verify_text), strict=True):
            if text and stream not in files:
                yield stream, text


@operation
@with_sharing
def cancel_request(project: Project, name: str) -> Request:
    """Cancel a run, keeping its output and patch. Its work is requeued without counting an attempt."""
    request = _load_request(project, name)
    run_directory = RunDirectory(project.repo, request.id)
    if request.status == "executing" and run_directory.request_cancellation():
        deadline = time.monotonic() + CANCEL_TIMEOUT
        while (request := _load_request(project, request.id)).status == "executing":
            if time.monotonic() > deadline:
                hint = "Cancellation was requested. Check with `charter request list`."
                raise ConflictError(f"Run {shorten_id(request.id)} has not ended yet.", hint)
            time.sleep(POLL_SECONDS)
        return request
    return _record_cancellation(project, request.id)


@operation
def _load_request(project: Project, name: str) -> Request:
    with project.open_read() as context:
        return context.index.resolve(Request, name)


def _record_cancellation(project: Project, request_id: str) -> Request:
    """Cancel a request that has no local process: one that is planned, or that a worker pulled."""
    from charter.runs.lifecycle import cancel_run
    from charter.work.claims import set_claim

    with project.open_write("human.ui") as (transaction, context):
        request = context.index.resolve(Request, request_id)
        if request.status in ("planned", "executing"):
            transaction.add_summary(f"Cancel request {shorten_id(request.id)} of {request.consumer_id}")
            cancel_run(transaction, request)
            for item in context.index.get_all(WorkItem, request.work_item_ids):
                for delivery_key, delivery in item.deliveries.items():
                    if delivery.claim and delivery.claim.request_id == request.id:
                        set_claim(transaction, [item], delivery_key, None)
        return request
