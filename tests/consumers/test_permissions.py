"""The `writes` setting in docs/consumers.md."""

import pytest

from charter.consumers.permissions import can_write
from charter.records.consumers import Consumer
from charter.specs.roots import Roots


@pytest.mark.parametrize(
    ("writes", "root", "path", "expected"),
    [
        ([], "spec", "src/login.py", True),
        ([], "spec", "README.md", True),
        ([], "spec", "specimen/auth.md", True),
        ([], "spec", "spec/auth.md", False),
        ([], "spec", ".charter/config.yaml", False),
        ([], ".", "auth.md", False),
        ([], ".", "src/login.py", True),
        (["docs/"], "spec", "docs/api/users.md", True),
        (["docs/"], "spec", "src/login.py", False),
        (["docs/", "spec/*.md"], "spec", "spec/auth.md", True),
    ],
)
def test_writes_replaces_the_default_of_all_but_specs_and_settings(writes, root, path, expected):
    assert can_write(Consumer(id="impl", writes=writes), Roots([root]), path) is expected
