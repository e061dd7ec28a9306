"""The stdio server, built on the official MCP SDK."""

import asyncio
import os
import signal
import threading
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from anyio import to_thread
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from charter.mcp.call import CallState
from charter.mcp.connection import ClientInfo, Connection
from charter.mcp.tool import Tool
from charter.mcp.tools import build_tools, get_instructions
from charter.runs.process import list_descendants
from charter.runs.runners.tool_server import SERVER_NAME
from charter.text import to_single_line

SHUTDOWN_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PROGRESS_INTERVAL_SECONDS = 1
MAX_PROGRESS_CHARACTERS = 200


def run_server(directory: Path) -> None:
    """Serve until stdin closes or a signal arrives. The caller must then exit, since threads can still be running."""
    connection = Connection(directory)
    server, stopped = _build_server(connection), threading.Event()

    async def serve_stdio() -> None:
        async with stdio_server() as (read_stream, write_stream):
            await server.run(read_stream, write_stream, server.create_initialization_options())

    def run_event_loop() -> None:
        try:
            asyncio.run(serve_stdio())
        finally:
            stopped.set()

    for signal_number in SHUTDOWN_SIGNALS:
        signal.signal(signal_number, lambda *_: stopped.set())
    # Use a daemon thread, since the SDK's read of stdin cannot be interrupted.
    threading.Thread(target=run_event_loop, daemon=True).start()
    stopped.wait()
    try:
        connection.close()
    finally:
        # A verify command has its own process group, and would outlive the server.
        for pid in list_descendants(os.getpid()) if connection.is_busy else ():
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def describe_tool(tool: Tool) -> types.Tool:
    """Return the MCP definition of `tool`. Codex prompts before a call unless the annotations mark it as safe."""
    annotations = (
        types.ToolAnnotations(destructive_hint=tool.is_destructive, open_world_hint=tool.runs_commands)
        if tool.writes or tool.advances_cursor
        else types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    )
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.build_input_schema(), annotations=annotations
    )


async def _send_progress(context: ServerRequestContext[Any], call: CallState) -> None:
    """Send notifications until cancelled. The SDK drops them if the request has no progress token."""
    for progress in count(1):
        await asyncio.sleep(PROGRESS_INTERVAL_SECONDS)
        message = call.progress_message and to_single_line(call.progress_message, MAX_PROGRESS_CHARACTERS)
        await context.session.report_progress(progress, message=message)


def _build_server(connection: Connection) -> Server[Any]:
    is_run = connection.run is not None
    tools = {tool.name: tool for tool in build_tools(is_run=is_run)}

    async def list_tools(_context: ServerRequestContext[Any], _paging: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[describe_tool(tool) for tool in tools.values()])

    async def call_tool(context: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in tools:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool '{call.name}'. Use one of: {', '.join(tools)}.")
        init = context.session.client_params
        name, client_version = (init.client_info.name, init.client_info.version) if init else ("", "")
        client = ClientInfo(name.strip() or "agent", client_version)
        state = CallState()
        progress_task = asyncio.create_task(_send_progress(context, state))
        try:
            result = await to_thread.run_sync(
                connection.call_tool, tools[call.name], call.arguments or {}, client, state, abandon_on_cancel=True
            )
        except asyncio.CancelledError:
            state.is_cancelled = True
            raise
        finally:
            progress_task.cancel()
        texts = (result.text, *(f"Warning: {warning}" for warning in result.warnings))
        return types.CallToolResult(content=[types.TextContent(text=text) for text in texts], is_error=result.is_error)

    return Server(
        SERVER_NAME,
        version=version("git-charter"),
        instructions=get_instructions(is_run=is_run),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
