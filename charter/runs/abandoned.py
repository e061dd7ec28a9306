"""Records the runs of a Charter process that was killed."""

from charter.project.project import Project
from charter.records.runs import Request
from charter.runs.run_directory import RunDirectory, RunState, list_run_directories


def record_abandoned_runs(project: Project) -> None:
    for run_directory in list_run_directories(project.repo):
        if state := run_directory.acquire_if_abandoned():
            try:
                _record_abandoned_run(project, run_directory, state)
                run_directory.remove()
            finally:
                run_directory.release_lock()


def _record_abandoned_run(project: Project, run_directory: RunDirectory, state: RunState) -> None:
    from charter.runs.lifecycle import finish_run
    from charter.runs.recovery import recover_run

    with project.open_write("charter.agent") as (transaction, context):
        request = context.index.get(Request, run_directory.request_id)
        if request and request.status == "executing":
            result = recover_run(project.repo, run_directory, state, context.view.roots)
            is_local = not context.config.share.remote
            finish_run(transaction, context, request, state.token, result, allow_expired=is_local)
