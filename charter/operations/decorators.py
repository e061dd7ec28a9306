"""The decorators of operations: error conversion, and recovery of abandoned runs."""

import functools
import sqlite3
from collections.abc import Callable
from typing import Concatenate

from charter.errors import InvalidError, UnavailableError
from charter.project.project import Project
from charter.store.store import is_index_corrupt


def handle_storage_errors[**P, T](
    function: Callable[Concatenate[Project, P], T],
) -> Callable[Concatenate[Project, P], T]:
    """Decorate `function` to rebuild a corrupt index and retry, and to convert system errors to `CharterError`."""

    @functools.wraps(function)
    def wrapper(project: Project, /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            try:
                return function(project, *args, **kwargs)
            except sqlite3.DatabaseError as error:
                if not is_index_corrupt(error):
                    raise
            project.store.discard_index()
            return function(project, *args, **kwargs)
        except BrokenPipeError:
            raise
        except (sqlite3.OperationalError, OSError) as error:
            hint = "Check that the disk has free space and that the repository is writable."
            raise UnavailableError(f"Charter could not use the disk: {error}", hint, code="disk") from error
        except UnicodeEncodeError as error:
            raise InvalidError("Some of the text given is not valid UTF-8.", "Convert it to UTF-8.") from error

    return wrapper


def operation[**P, T](function: Callable[Concatenate[Project, P], T]) -> Callable[Concatenate[Project, P], T]:
    """Decorate `function` with `handle_storage_errors`, and first record the runs of any killed Charter process."""

    @functools.wraps(function)
    def wrapper(project: Project, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if any((project.repo.local_dir / "runs").glob("*")):
            from charter.runs.abandoned import record_abandoned_runs

            record_abandoned_runs(project)
        return function(project, *args, **kwargs)

    return handle_storage_errors(wrapper)
