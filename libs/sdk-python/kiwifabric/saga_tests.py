from dataclasses import dataclass
from typing import Any

from .saga_results import Gap


@dataclass(frozen=True)
class RowDifference:
    """A row that was not restored. It did not exist where `before` or `after` is None."""

    data_source: str
    table: str
    key: dict[str, Any]
    before: dict[str, Any] | None
    after: dict[str, Any] | None


@dataclass(frozen=True)
class SagaTestRun:
    failed_step_id: str | None
    """None for the run that fails after the last step."""
    saga_id: str
    passed: bool
    error_message: str | None
    status: str
    gaps: list[Gap]
    differences: list[RowDifference]


@dataclass(frozen=True)
class SagaTestResult:
    passed: bool
    runs: list[SagaTestRun]
    uncompared_step_ids: list[str]
    """The steps that are stubbed, act on a service, or were never applied."""
