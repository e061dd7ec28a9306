"""Replay a capture instead of a vendor CLI, and record the invocation.

usage: cli_stub.py CAPTURE NOTES [the CLI's arguments]
A capture is the CLI's stdout, and then one line with its exit code, its stderr and the files it wrote.
"""

import json
import os
import signal
import sys
from pathlib import Path

capture, notes, *arguments = sys.argv[1:]
files = {name: Path(name).read_text() for name in arguments if os.path.isfile(name)}
Path(notes).write_text(
    json.dumps({"argv": arguments, "env": {**os.environ}, "stdin": sys.stdin.read(), "files": files})
)

*events, last = Path(capture).read_text().replace("@TREE@", os.getcwd()).splitlines()
ending = json.loads(last)
for path in ending.get("wrote", ()):
    Path(path).write_text("hello\n")
print(*events, sep="\n", flush=True)
print(ending.get("stderr", ""), file=sys.stderr, flush=True)
if Path(capture).stem == "timeout":
    signal.pause()
if ending["exit"] < 0:
    os.kill(os.getpid(), -ending["exit"])
sys.exit(ending["exit"])
