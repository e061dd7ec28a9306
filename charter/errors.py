"""Expected errors. The class determines the exit code, and `hint` tells the user how to fix the error."""

from typing import ClassVar


class CharterError(Exception):
    """An operation was rejected or failed. It left no partial write."""

    exit_code: ClassVar[int] = 2
    default_code: ClassVar[str] = "error"

    def __init__(self, message: str, hint: str = "", *, code: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.code = code or self.default_code

    def to_json(self) -> dict[str, dict[str, str]]:
        """Return the error object that every front end emits. Input that is not valid UTF-8 is replaced by `?`."""
        fields = {"code": self.code, "message": self.message, "hint": self.hint}
        return {"error": {key: text.encode(errors="replace").decode() for key, text in fields.items()}}


class InvalidError(CharterError):
    """The usage or input is invalid, or the operation violates a rule."""

    default_code = "invalid"


class NotFoundError(CharterError):
    """No record has the given id."""

    default_code = "not-found"


class AmbiguousError(CharterError):
    """Several records match the given id prefix."""

    default_code = "ambiguous"

    def __init__(self, noun: str, name: str, candidates: list[str]) -> None:
        super().__init__(f"'{name}' names more than one {noun}.", f"Use one of: {', '.join(candidates)}")
        self.candidates = candidates


class ConflictError(CharterError):
    """The resource is claimed or locked by another caller, or has changed since it was read."""

    exit_code = 3
    default_code = "conflict"


class UnavailableError(CharterError):
    """An external dependency is missing or unusable, such as git, the disk or the repository's format."""

    exit_code = 4
    default_code = "unavailable"
