"""The spending limits in docs/runs.md, and the reasons for skipping a ready delivery."""

import pytest

from charter.project.project import Project
from charter.records.consumers import Consumer
from charter.records.project import Limits
from charter.records.runs import Usage
from charter.runs.scheduler import Schedule, SkippedDeliveries, SkipReason
from tests.builders import build_request

SCRIPT = Consumer(id="script")
MODEL = Consumer(id="model", runner_kind="codex")


@pytest.mark.parametrize(
    ("options", "consumer", "run_costs", "expected"),
    [
        ({}, MODEL, [0] * 19, None),
        ({}, MODEL, [0] * 20, "--max-runs 20"),
        ({}, SCRIPT, [0] * 20, None),
        ({"max_runs": 2}, SCRIPT, [0, 0], "--max-runs 2"),
        ({"max_runs": 21}, MODEL, [0] * 20, None),
        ({}, MODEL, [20, 4.5], None),
        ({}, MODEL, [20, 5], "--max-cost 25"),
        ({}, MODEL, [None], None),
        ({"max_cost": 1.5}, MODEL, [2], "--max-cost 1.5"),
        ({"max_cost": 30}, MODEL, [25], None),
        ({"max_cost": 0}, MODEL, [], "--max-cost 0"),
    ],
)
def test_runs_stop_at_the_run_or_cost_limit(options, consumer, run_costs, expected):
    schedule = Schedule(**options)
    for cost in run_costs:
        schedule.count_start(consumer)
        schedule.count_end(build_request(usage=Usage(cost_usd=cost)), consumer, 0)
    assert schedule.find_reached_limit(consumer, Limits()) == expected


@pytest.mark.parametrize(("now", "expected"), [(899, {"model": 0}), (900, {})])
def test_an_unavailable_runner_uses_no_run_and_stops_for_15_minutes(now, expected):
    schedule = Schedule(max_runs=1)
    schedule.count_start(MODEL)
    schedule.count_end(build_request(ended_by="unavailable"), MODEL, 0)
    schedule.resume_consumers(now)
    assert (schedule.stopped_consumers, schedule.find_reached_limit(MODEL, Limits())) == (expected, None)


@pytest.mark.parametrize(
    ("options", "failed_run", "needs_remote", "expected"),
    [
        ({"max_runs": 0}, None, None, SkippedDeliveries(1, {SkipReason.LIMIT}, "--max-runs 0")),
        ({}, None, lambda item: True, SkippedDeliveries(1, {SkipReason.OFFLINE})),
        ({}, build_request(status="failed", consumer_id="docs"), None, SkippedDeliveries(1, {SkipReason.FAILED_EDITS})),
        ({"consumer_id": "docs"}, None, None, SkippedDeliveries(0)),
    ],
)
def test_a_skipped_delivery_has_a_reason(repo, options, failed_run, needs_remote, expected):
    repo.add_consumer("impl")
    repo.edit_spec(p1="New.")
    with Project(repo.root) as project, project.open_read() as context:
        assert Schedule(**options).select_next(context, failed_run, needs_remote) == expected
