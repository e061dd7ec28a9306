"""`mcp install` and `mcp uninstall`."""

from charter.maintenance.mcp_settings import Agent, add_server, remove_server
from charter.operations.decorators import operation
from charter.project.project import Project
from charter.records.base import Model


class McpSetup(Model):
    agent: Agent
    path: str
    shared: bool
    changed: bool


@operation
def install_mcp(project: Project, agent: Agent, *, shared: bool = False) -> McpSetup:
    """Add the server to the user's settings or, with `shared`, to a project file that has no machine-specific path."""
    file, changed = add_server(project, agent, shared)
    return McpSetup(agent, str(file), shared, changed)


@operation
def uninstall_mcp(project: Project, agent: Agent, *, shared: bool = False) -> McpSetup:
    file, changed = remove_server(project, agent, shared)
    return McpSetup(agent, str(file), shared, changed)
