"""Write the tools of `charter mcp` as JSON to the path in the first argument. Also runs as a consumer's command."""

import json
import subprocess
import sys
from pathlib import Path


def send_message(server, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)


command = [sys.executable, "-m", "charter", "mcp"]
with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
    parameters = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    send_message(server, id=1, method="initialize", params=parameters)
    server.stdout.readline()
    send_message(server, method="notifications/initialized")
    send_message(server, id=2, method="tools/list")
    Path(sys.argv[1]).write_text(json.dumps(json.loads(server.stdout.readline())["result"]["tools"]))
