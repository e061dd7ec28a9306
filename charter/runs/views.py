"""A request with its prompt, output and patch, as front ends show it."""

from contextlib import suppress

from charter.context import Context
from charter.records.base import extend_record
from charter.records.runs import Packet, Request
from charter.runs.run_directory import RunDirectory

STREAMS = ("stdout", "stderr", "verify")


class RequestDetail(Request, kw_only=True):
    prompt: str
    stdout_text: str
    stderr_text: str
    output_text: str
    verify_text: str
    patch: str


def build_request_view(context: Context, request: Request, prompt: bytes | None = None) -> RequestDetail:
    stdout, stderr, verify = (read_output(context, request, stream) for stream in STREAMS)
    packet = context.index.get(Packet, request.packet_id)
    prompt = prompt or (context.store.read_attachment(packet, "prompt.md") if packet else None)
    return extend_record(
        request,
        RequestDetail,
        prompt=(prompt or b"").decode(),
        stdout_text=stdout,
        stderr_text=stderr,
        output_text=stdout + stderr,
        verify_text=verify,
        patch=(context.store.read_attachment(request, "patch") or b"").decode(errors="replace"),
    )


def read_output(context: Context, request: Request, stream: str) -> str:
    content = None
    if request.status == "executing":
        with suppress(FileNotFoundError):
            content = RunDirectory(context.repo, request.id).get_log_path(stream).read_bytes()
    return (content or context.store.read_attachment(request, stream) or b"").decode(errors="replace")
