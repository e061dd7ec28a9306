"""Which chain of another branch's changes a commit repeats. See spec/sync.md."""

import pytest

from charter.project.project import Project
from charter.records.documents import Change


def commit_edits(repo, paragraph_numbers):
    """Commit and sync a spec in which exactly the paragraphs `paragraph_numbers` differ from the baseline."""
    repo.edit_spec(**{f"p{number}": f"Edit {number}." for number in paragraph_numbers})
    return repo.git("rev-parse", "HEAD")


@pytest.mark.parametrize(
    ("main_versions", "expected_edits"),
    [
        pytest.param([{1, 4, 7}], [1, 4, 7], id="squash"),
        pytest.param([{1, 4}], [1, 4], id="squash of a prefix"),
        pytest.param([{4}], [4], id="cherry-pick"),
        pytest.param([{12}, {12, 1, 4, 7}], [1, 4, 7], id="squash onto an edited document"),
        pytest.param([{1, 7}], [1, 7], id="fixup past another edit"),
        pytest.param([{12}], [], id="unrelated edit"),
        pytest.param([{1, 4, 7, 12}], [], id="squash with an additional edit"),
    ],
)
def test_a_commit_includes_the_changes_that_add_up_to_it(repo, main_versions, expected_edits):
    repo.git("switch", "--create", "topic")
    edits_by_commit = {commit_edits(repo, version): max(version) for version in ({1}, {1, 4}, {1, 4, 7})}
    repo.git("switch", "main")
    for version in main_versions:
        head = commit_edits(repo, version)
    with Project(repo.root) as project, project.open_read() as context:
        changes = {change.id: change for change in context.index.find(Change, document_id="auth")}
    [included_ids] = [change.carries for change in changes.values() if change.commit == head]
    assert [edits_by_commit[changes[change_id].commit] for change_id in included_ids] == expected_edits
