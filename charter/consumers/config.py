"""Parsing and validation of .charter/consumers/<id>.yaml."""

import re
import shlex
from typing import Any

import msgspec

from charter.consumers.matching import check_selector, is_known_subscription
from charter.errors import InvalidError
from charter.records.consumers import Consumer
from charter.records.secrets import TOKEN_PATTERN
from charter.specs.settings.files import FieldError
from charter.specs.settings.validation import parse_settings_file, validate_settings
from charter.text import parse_duration

ID_PATTERN = r"[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*"
MAX_ID_LENGTH = 64
BUDGET_RANGE = range(1, 10_000_001)
ATTEMPTS_RANGE = range(1, 21)
SHELL_OPERATORS = {"&&", "||", "|", ";", ">", ">>", "<", "2>&1"}


def parse_consumer(path: str, content: bytes) -> Consumer:
    consumer_id = path.rpartition("/")[2].rpartition(".")[0]
    return parse_settings_file(path, content, lambda values: build_consumer(consumer_id, values))


def build_consumer(consumer_id: str, values: Any) -> Consumer:
    check_consumer_id(consumer_id)
    consumer = validate_settings(Consumer, {"id": consumer_id, **values} if isinstance(values, dict) else values)
    if consumer.id != consumer_id:
        raise FieldError("id", f"`id` is '{consumer.id}', but the file is named '{consumer_id}'.", "Remove `id`.")
    consumer.name = consumer.name or consumer_id
    _check_subscriptions(consumer)
    _check_commands(consumer)
    _check_limits(consumer)
    _check_secrets(consumer)
    return consumer


def check_consumer_id(consumer_id: str) -> None:
    if not re.fullmatch(ID_PATTERN, consumer_id) or len(consumer_id) > MAX_ID_LENGTH:
        hint = f"Use up to {MAX_ID_LENGTH} letters and digits, joined by '-', '_' or '.'."
        raise FieldError("id", f"'{consumer_id}' is not a valid consumer id.", hint)


def _check_subscriptions(consumer: Consumer) -> None:
    for subscription in consumer.event_types:
        if not is_known_subscription(subscription):
            hint = "Try spec.document.upserted, spec.document.deleted, manual, agent-request, or a pattern like spec.*."
            raise FieldError("eventTypes", f"'{subscription}' is not an event type.", hint)
    for selector in consumer.document_selectors:
        check_selector(selector)


def _check_commands(consumer: Consumer) -> None:
    for key, command in (("runnerCommand", consumer.runner_command), ("verify", consumer.verify)):
        if command is None:
            continue
        try:
            argv = shlex.split(command)
        except ValueError as error:
            raise FieldError(key, f"`{key}` cannot be split into arguments: {error}.", "Check its quotes.") from None
        if not argv or "\0" in command:
            raise FieldError(key, f"`{key}` is not a command.", "Name a program, or remove the key.")
        # An operator must be a separate word in both splits: a quoted ';', as in `find -exec`, is only an argument.
        if operators := SHELL_OPERATORS & {*argv} & {*command.split()}:
            hint = f"Write it as: sh -c {shlex.quote(command)}"
            raise FieldError(key, f"`{key}` uses '{min(operators)}', but commands run without a shell.", hint)


def _check_limits(consumer: Consumer) -> None:
    for key, duration in (("timeout", consumer.timeout), ("retryDelay", consumer.retry_delay)):
        try:
            if (key, duration) != ("retryDelay", "0s"):
                parse_duration(duration)
        except InvalidError as error:
            raise FieldError(key, f"`{key}`: {error.message}", error.hint) from None
    limits = (("budget", consumer.budget, BUDGET_RANGE), ("maxAttempts", consumer.max_attempts, ATTEMPTS_RANGE))
    for key, value, allowed in limits:
        if value not in allowed:
            raise FieldError(key, f"`{key}` is out of range: {value}.", f"Use {allowed[0]:,} to {allowed[-1]:,}.")


def _check_secrets(consumer: Consumer) -> None:
    hint = "Put the value in an environment variable, and list that variable's name under `secrets`."
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in consumer.secrets):
        raise FieldError("secrets", "`secrets` must list names of environment variables, never values.", hint)
    if any("=" in name for name in consumer.env):
        raise FieldError("env", "`env` must list names of environment variables.", "Export the value in your shell.")
    for key, value in msgspec.to_builtins(consumer).items():
        if re.search(TOKEN_PATTERN, str(value)):
            raise FieldError(key, f"`{key}` contains what looks like a credential.", hint)
