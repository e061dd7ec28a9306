"""How an agent's CLI starts Charter's MCP server."""

import sys
from typing import Any

SERVER_NAME = "charter"
STARTUP_TIMEOUT = 30
CODEX_GRACE_KEY = "mcp_optional_startup_grace_ms"
"""Unless it is raised, Codex's first turn begins without the server. `required` stops Codex if the server fails."""


def get_server_command() -> dict[str, Any]:
    """Return the command that starts this installation. -P and -E keep the cwd and PYTHONPATH out of its imports."""
    return {"command": sys.executable, "args": ["-P", "-E", "-m", "charter", "mcp"]}


def get_run_server(request_id: str) -> dict[str, Any]:
    """Return the server command bound to `request_id`."""
    return {**get_server_command(), "env": {"CHARTER_REQUEST": request_id}}
