"""`doctor`."""

from collections.abc import Iterator

from charter.errors import CharterError
from charter.maintenance import diagnosis
from charter.maintenance.diagnosis import Finding
from charter.operations import checks, setup, sync
from charter.operations.decorators import handle_storage_errors
from charter.project.project import Project
from charter.records.base import Model
from charter.runs.abandoned import record_abandoned_runs
from charter.store.integrity import check_integrity
from charter.text import format_count


class Diagnosis(Model):
    ok: bool
    findings: list[Finding]


# Not @operation, which records abandoned runs first and so needs an intact store.
@handle_storage_errors
def diagnose_project(project: Project, *, fix: bool = False) -> Diagnosis:
    """Return the findings. With `fix`, first repair damaged refs, rebuild the index, install the hooks and sync."""
    findings = list(diagnosis.check_git(project))
    try:
        if fix:
            findings += diagnosis.repair_store(project)
        check_integrity(project.repo)
        if fix:
            project.store.discard_index()
            setup.install_hooks(project)
            sync.sync_project(project)
        record_abandoned_runs(project)
        with project.open_read() as context:
            findings += [
                *diagnosis.check_store(context),
                *diagnosis.check_hooks(context),
                *diagnosis.check_runners(context),
            ]
        findings += [*_check_config(project), *diagnosis.check_sharing(project)]
    except CharterError as error:
        findings.append(Finding("store", "problem", error.message, error.hint))
    return Diagnosis(all(finding.level != "problem" for finding in findings), findings)


def _check_config(project: Project) -> Iterator[Finding]:
    result = checks.check_project(project)
    for problem in result.problems:
        yield Finding("config", "problem", f"{problem.path}:{problem.line}: {problem.message}")
    if result.ok:
        yield Finding("config", "ok", f"No problem in {format_count(result.checked, 'file')} of specs and settings.")
