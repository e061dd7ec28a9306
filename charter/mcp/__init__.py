"""The MCP server: a front end that exposes operations to agents as tools."""
