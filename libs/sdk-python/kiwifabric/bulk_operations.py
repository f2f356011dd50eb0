import time
from dataclasses import dataclass

from ._transport import Transport, build_path
from ._wire import Fields, from_json

MIN_POLL_DELAY_SECONDS = 0.01
MAX_POLL_DELAY_SECONDS = 0.25


@dataclass(frozen=True)
class CreatedBulkOperation:
    id: str | None
    """None after a dry run."""
    matched_count: int


@dataclass(frozen=True)
class BulkFailure:
    saga_id: str
    step_id: str | None
    code: str
    message: str
    team: str | None = None


@dataclass(frozen=True)
class BulkOperation:
    id: str
    action: str
    note: str | None
    status: str
    matched_count: int
    succeeded_count: int
    failed_count: int
    failures: list[BulkFailure]
    """The first 1,000 failures."""


class BulkOperations:
    """Cancels or reruns all sagas that match a filter, or retries or accepts their gaps, in the background."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def create(
        self, action: str, filter: Fields, *, note: str | None = None, dry_run: bool = False
    ) -> CreatedBulkOperation:
        """Returns as soon as the operation is stored. With `dry_run`, only counts the matches."""
        body = {"action": action, "filter": filter, "note": note, "dryRun": dry_run}
        response = self._transport.request_json("POST", build_path("bulk-operations"), body)
        return from_json(CreatedBulkOperation, response)

    def get(self, operation_id: str) -> BulkOperation:
        return from_json(BulkOperation, self._transport.get(build_path("bulk-operations", operation_id)))

    def stop(self, operation_id: str) -> BulkOperation:
        """Returns immediately. The operation ends after its current batch."""
        path = build_path("bulk-operations", operation_id, "stop")
        return from_json(BulkOperation, self._transport.request_json("POST", path, is_idempotent=True))

    def wait(self, operation_id: str) -> BulkOperation:
        """Waits until the operation is completed or stopped."""
        path = build_path("bulk-operations", operation_id)
        operation = self.get(operation_id)
        delay_seconds = MIN_POLL_DELAY_SECONDS
        while operation.status == "running":
            time.sleep(delay_seconds)
            delay_seconds = min(2 * delay_seconds, MAX_POLL_DELAY_SECONDS)
            operation = from_json(BulkOperation, self._transport.get_across_restarts(path))
        return operation
