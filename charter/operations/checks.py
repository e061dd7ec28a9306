"""`check`."""

from charter.context import build_context
from charter.history.view_update import update_view
from charter.maintenance.checks import CheckResult, check_staged, check_working_tree
from charter.operations.decorators import handle_storage_errors
from charter.project.project import Project
from charter.records.project import PROJECT_RECORD_ID, ProjectRecord


@handle_storage_errors
def check_project(project: Project, *, staged: bool = False) -> CheckResult:
    """Find broken frontmatter, duplicate ids, dangling or cyclic depends_on, and bad settings."""
    with project.store.open_for_writing() as index:
        record = index.get(ProjectRecord, PROJECT_RECORD_ID)
        context = build_context(project.store, index, record or _build_placeholder_record(project), project.clock())
        update_view(context.view, context.record)
        if record:
            project.store.commit_index()
        # Uncommitted files temporarily replace HEAD's in the index, which is then rolled back.
        result = check_staged(context) if staged else check_working_tree(context)
        index.rollback()
    return result


def _build_placeholder_record(project: Project) -> ProjectRecord:
    """Return a project record for an uninitialized clone, so that `check` works in CI without `init`."""
    baseline = list(filter(None, [project.repo.get_head()]))
    return ProjectRecord(id="", created_at="", project_id="", name="", roots=[], short_roots=[], baselines=[baseline])
