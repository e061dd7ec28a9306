"""A scripted consumer for `charter demo`. It copies the spec's limit on failed attempts into the code."""

import json
import os
import re
import sys
from pathlib import Path


def main() -> None:
    prompt = sys.stdin.read()
    if requirement := re.search(r"^\+.*locks after (\d+) failed", prompt, re.MULTILINE):
        Path("app/login.py").write_text(f"MAX_FAILED_ATTEMPTS = {requirement[1]}\n")
        report = {"status": "done", "summary": f"Accounts now lock after {requirement[1]} failed attempts."}
    else:
        report = {"status": "seen", "summary": "The limit on attempts did not change."}
    Path(os.environ["CHARTER_REPORT"]).write_text(json.dumps(report))


if __name__ == "__main__":
    main()
