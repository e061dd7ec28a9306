"""The only code that touches git.

Reads go through the `git` executable, which starts in a fraction of the time that importing pygit2 takes.
`odb` holds all that needs pygit2, and is imported only by commands that write, merge or diff.
"""

import sys
from types import SimpleNamespace


def skip_certificate_loading() -> None:
    """Keep a later import of pygit2 from loading the system's certificates, in 20 ms. Only git accesses the network."""
    sys.modules["pygit2.settings"] = SimpleNamespace(Settings=object)  # type: ignore[assignment]
