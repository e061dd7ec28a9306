"""The `runnerConfig` of the model runners."""

import re

import msgspec

from charter.records.base import Model
from charter.specs.settings.files import FieldError

MIN_HEADER_SECRET_LENGTH = 16  # A shorter header value, such as a team's name, is too likely to occur in ordinary text.
FILE_TOOLS = ("Read", "Edit", "Write", "Glob", "Grep")
TOOL_RULE = re.compile(r"[A-Za-z]\w*(\(.+\))?")


class ModelConfig(Model):
    model: str | None = None

    def __post_init__(self) -> None:
        for key, value in zip(self.__struct_encode_fields__, msgspec.structs.astuple(self), strict=True):
            _validate_option(key, value)


class ToolConfig(ModelConfig):
    """Options for CLIs that accept permission rules and a budget."""

    tools: list[str] = []
    max_cost: float | None = None  # The cost limit of one run, in US dollars.

    def format_tools(self) -> str:
        """Return the file tools and the tools named in `tools`, separated by commas."""
        rule_tools = (rule.partition("(")[0] for rule in self.tools)
        return ",".join(dict.fromkeys((*FILE_TOOLS, *rule_tools)))

    def format_budget(self, remaining_budget: float) -> str:
        # Never zero, which Claude Code rejects and Letta Code treats as unlimited.
        return f"{max(min(remaining_budget, self.max_cost or remaining_budget), 0.000001):.6f}"


def _validate_option(key: str, value: object) -> None:
    """Raise FieldError unless `value` is a valid argument. Vendors define the strings, so only syntax is checked."""
    if isinstance(value, str) and not re.fullmatch(r"\w[!-~]*", value):
        raise FieldError(key, f"'{value}' is not a valid `{key}`.", "Give one word, as the runner's CLI takes it.")
    if isinstance(value, int | float) and not isinstance(value, bool) and value <= 0:
        raise FieldError(key, f"`{key}` must be more than 0.", "Omit it to set no limit for this runner.")
    for rule in value if isinstance(value, list) else ():
        if not (TOOL_RULE.fullmatch(rule) and rule.isprintable()):
            raise FieldError(key, f"'{rule}' is not a tool rule.", "Write it as WebFetch or 'Bash(pytest *)'.")
