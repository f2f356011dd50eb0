from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class StepResult:
    id: str
    """A compensation's id ends in ":compensation"."""
    status: str
    success: bool
    attempts: int
    duration_ms: float
    output: dict[str, Any] | None
    error_message: str | None
    next_attempt_at: datetime | None = None
    """When a pending retry is due."""


@dataclass(frozen=True)
class Gap:
    saga_id: str | None
    """Set only in the list of open gaps."""
    step_id: str
    operation: str
    target: str
    reason: str
    message: str
    actions: list[str]
    details: dict[str, Any]
    accepted: dict[str, str] | None
    team: str | None = field(default=None, kw_only=True)
    """Set only in the list of open gaps."""


@dataclass(frozen=True)
class GapPage:
    gaps: list[Gap]
    next_cursor: str | None


@dataclass(frozen=True)
class SagaSummary:
    saga_id: str
    name: str | None
    success: bool
    status: str
    created_at: datetime
    duration_ms: float
    error_message: str | None
    labels: dict[str, str] | None = field(default=None, kw_only=True)
    team: str | None = field(default=None, kw_only=True)
    """Set only in the list of sagas."""

    @property
    def is_settled(self) -> bool:
        """Whether the saga has ended or needs an operator's attention."""
        return self.status not in ("running", "compensating")


@dataclass(frozen=True)
class Erasure:
    saga_id: str
    pending_sources: list[str]
    """The unreachable sources that still hold receipts of the saga. The server retries them."""


@dataclass(frozen=True)
class WaitingFor:
    kind: str
    """One of "lock", "source" and "rate_limit"."""
    name: str


@dataclass(frozen=True)
class Lock:
    name: str
    saga_id: str | None
    """The holder. None while the first waiter needs another of its locks."""
    waiter_count: int
    team: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class LockPage:
    locks: list[Lock]
    next_cursor: str | None


@dataclass(frozen=True)
class SagaResult(SagaSummary):
    definition: str | None
    version: int | None
    steps: list[StepResult]
    gaps: list[Gap]
    output: Any | None = None
    """The saga's resolved `output`, once it has succeeded."""
    waiting_for: WaitingFor | None = None
    rerun_of: str | None = None
    rerun_as: str | None = None
    """The id of the saga's rerun. Only `get` returns it."""
    is_signal_ignored: bool | None = None
    """True in the result of `signal` if a signal of that name had already been received."""


@dataclass(frozen=True)
class SagaPage:
    sagas: list[SagaSummary]
    next_cursor: str | None


@dataclass(frozen=True)
class PlannedStep:
    id: str
    depends_on: list[str]
    guarantee: str
    compensation: str


@dataclass(frozen=True)
class PossibleGap:
    step_id: str
    reason: str
    message: str


@dataclass(frozen=True)
class Plan:
    levels: list[list[str]]
    steps: list[PlannedStep]
    possible_gaps: list[PossibleGap]
    locks: list[str] | None = None


@dataclass(frozen=True)
class Definition:
    name: str
    version: int
    description: str | None
    steps: list[dict[str, Any]]
    schedule: dict[str, Any] | None
    next_run_at: datetime | None
    last_error: str | None
    """Why the schedule or the trigger started no saga."""
    parameter_schema: dict[str, Any] | None = None
    output: Any | None = None
    etag: str | None = None
    trigger: dict[str, Any] | None = None
