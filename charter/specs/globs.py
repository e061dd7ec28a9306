"""Globs over normalized, slash-separated paths, for `governs`, `writes` and selectors."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile

TOKEN = re.compile(r"\*{2,}/?|\[!?[\w-]+\]|\{[^{}]*\}|[^*?[{]+|.", re.DOTALL)
MAX_EXPANDED_LENGTH = 10_000  # A glob that expands to more characters matches nothing: compiling it takes too long.


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[{")


def is_match(pattern: str, path: str) -> bool:
    """Return whether `path` matches. Only `**` crosses directories, and a directory matches all paths below it."""
    pattern = _normalize_pattern(pattern)
    return _compile_pattern(pattern)(path) if is_glob(pattern) else f"{path}/".startswith(f"{pattern}/")


def get_literal_prefix(pattern: str) -> str:
    """Return the path segments of `pattern` that precede the first one with a wildcard."""
    return "/".join(takewhile(lambda name: not is_glob(name), _normalize_pattern(pattern).split("/")))


def _normalize_pattern(pattern: str) -> str:
    return pattern.removeprefix("./").strip("/")


@lru_cache(maxsize=4096)
def _compile_pattern(pattern: str) -> Callable[[str], bool]:
    from wcmatch import glob

    expansions = _expand_pattern(pattern, {""})
    # wcmatch ignores an empty segment, which no path has.
    patterns = [] if _is_too_long(expansions) else [expansion for expansion in expansions if all(expansion.split("/"))]
    if not pattern.endswith("*"):
        patterns += [f"{expansion}/**/*" for expansion in patterns]
    return glob.compile(patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX, limit=0).match


def _expand_pattern(pattern: str, prefixes: set[str]) -> set[str]:
    """Return each of `prefixes`, followed by each wcmatch pattern that `pattern` stands for."""
    for token in TOKEN.findall(pattern):
        if _is_too_long(prefixes):
            break
        if token[0] == "{" and token != "{":
            prefixes = set().union(*(_expand_pattern(choice, prefixes) for choice in token[1:-1].split(",")))
        else:
            prefixes = {expansion for prefix in prefixes for expansion in _append_token(prefix, token)}
    return prefixes


def _is_too_long(expansions: set[str]) -> bool:
    return sum(map(len, expansions)) > MAX_EXPANDED_LENGTH


def _append_token(prefix: str, token: str) -> set[str]:
    if token[0] == "[":
        # Brackets also match literally, because several web frameworks use them in directory names.
        return {f"{prefix}\\{token}", prefix + token} if token != "[" else {prefix + r"\["}
    if token[0] != "*":
        return {prefix + token.replace("\\", r"\\")}
    # In wcmatch, `**` crosses directories only as a whole segment.
    starred = prefix.removesuffix("*") + "*"
    if token[-1] == "/":
        return {prefix, f"{starred}/**/"} if prefix.rpartition("/")[2] else {prefix.removesuffix("**/") + "**/"}
    return {starred} if token == "*" else {starred, f"{starred}/**/*"}
