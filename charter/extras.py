"""Error reporting for optional dependencies (package extras) that are not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from charter.errors import UnavailableError


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        hint = f"In your clone of Charter, run `pip install '.[{extra}]'`, or `pipx install --force '.[{extra}]'`."
        message = f"This needs the extra `{extra}`: {error.name} is missing."
        raise UnavailableError(message, hint, code="extra") from None
