"""A three-way merge of texts that marks conflicts instead of failing on them."""

from pathlib import Path
from tempfile import TemporaryDirectory

from charter.errors import InvalidError
from charter.git.scratch import MAX_CONFLICT_COUNT, merge_contents


def merge_texts(base: str, ours: str, theirs: str, *, ours_label: str, theirs_label: str) -> tuple[str, bool]:
    """Return the merge of `ours` and `theirs`, with labeled conflict markers, and whether it has no conflicts."""
    # With a newline appended, git does not treat an unterminated last line as different from a terminated one.
    contents = (f"{text}\n".encode() for text in (base, ours, theirs))
    labels = ("-L", ours_label, "-L", "base", "-L", theirs_label)
    with TemporaryDirectory() as directory:
        result = merge_contents(Path(directory), contents, *labels)
    if not 0 <= result.returncode <= MAX_CONFLICT_COUNT:
        reason = result.stderr.decode(errors="replace").strip()
        raise InvalidError(f"git merge-file failed: {reason}", "Merge the two texts manually.")
    return result.stdout.decode().removesuffix("\n"), result.returncode == 0
