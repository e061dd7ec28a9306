"""Runs any program with the prompt on stdin. The outcome comes from its report file or its exit code."""

import codecs
import shlex

from charter.runs.runners.base import (
    Runner,
    RunnerCommand,
    RunnerOutcome,
    RunnerUnavailableError,
    describe_exit,
    parse_report,
)

REPORT_NAME = "report.json"
MAX_REPORT_BYTES = 1024 * 1024


class ScriptRunner(Runner):
    def build_command(self) -> RunnerCommand:
        consumer = self.context.consumer
        if not consumer.runner_command:
            update_command = f"charter consumer update {consumer.id} --command CMD"
            raise RunnerUnavailableError(f"{consumer.id} has no command. Give it one with `{update_command}`.")
        report_file = self.context.directory / REPORT_NAME
        return RunnerCommand(shlex.split(consumer.runner_command), {"CHARTER_REPORT": str(report_file)})

    def get_outcome(self, exit_code: int, stderr: str) -> RunnerOutcome:
        outcome, report_file = RunnerOutcome("done", None), self.context.directory / REPORT_NAME
        if report_file.is_file():
            with report_file.open("rb") as source:
                outcome = parse_report(source.read(MAX_REPORT_BYTES).removeprefix(codecs.BOM_UTF8))
        # The summary omits stderr: a summary is shared, and raw output is not.
        return RunnerOutcome("failed", describe_exit(exit_code, outcome.summary or "")) if exit_code else outcome
