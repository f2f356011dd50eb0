import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from math import inf
from uuid import uuid4

from ._collection import Collection
from ._transport import Transport, build_path
from ._wire import Fields, from_json
from .errors import KiwiFabricError
from .saga_results import Definition, Erasure, GapPage, LockPage, Plan, SagaPage, SagaResult
from .saga_tests import SagaTestResult

# Below the one-minute response timeout of many gateways.
MAX_WAIT_SECONDS = 30
INITIAL_POLL_INTERVAL_SECONDS = 0.05
MAX_POLL_INTERVAL_SECONDS = 1


class Sagas:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._prefer_wait = f"wait={int(min(transport.timeout / 2, MAX_WAIT_SECONDS))}"

    def run(self, saga: Fields) -> SagaResult:
        """Runs a saga until it ends or needs attention. A compensated saga is a result, not an error."""
        with _assign_saga_id(saga) as request:
            return self._poll_until_inactive(self._post_saga(request, self._prefer_wait))

    def submit(self, saga: Fields) -> SagaResult:
        """Returns as soon as the saga is stored."""
        with _assign_saga_id(saga) as request:
            return self._post_saga(request, "respond-async")

    def wait(self, saga_id: str, timeout: float = inf) -> SagaResult:
        """Waits until the saga ends or needs attention, or for `timeout` seconds, and returns its result."""
        return self._poll_until_inactive(self.get(saga_id), timeout)

    def plan(self, saga: Fields) -> Plan:
        return from_json(
            Plan, self._transport.request_json("POST", build_path("sagas", "plan"), saga, is_idempotent=True)
        )

    def test(self, test: Fields) -> SagaTestResult:
        """Tests, with real writes, that a saga's compensations restore the data. Takes `saga`, `stubs` and `ignore`."""
        return from_json(SagaTestResult, self._transport.request_json("POST", build_path("saga-tests"), test))

    def get(self, saga_id: str) -> SagaResult:
        return from_json(SagaResult, self._transport.get(build_path("sagas", saga_id)))

    def list(
        self,
        *,
        status: str | Sequence[str] | None = None,
        name: str | None = None,
        label: str | Sequence[str] | None = None,
        table: str | None = None,
        since: date | None = None,
        until: date | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> SagaPage:
        """Lists sagas, newest first. A saga must have one of the statuses, and every label, each as `key:value`."""
        period = {"from": since and since.isoformat(), "to": until and until.isoformat()}
        path = build_path(
            "sagas", status=status, name=name, label=label, table=table, limit=limit, cursor=cursor, **period
        )
        return from_json(SagaPage, self._transport.get(path))

    def cancel(self, saga_id: str) -> SagaResult:
        """Cancels a saga and returns immediately. Use `wait` to wait for the compensation."""
        return from_json(
            SagaResult, self._transport.request_json("POST", build_path("sagas", saga_id, "cancel"), is_idempotent=True)
        )

    def erase(self, saga_id: str) -> Erasure:
        """Erases a finished saga that has no open gap. Its id stays taken."""
        path = build_path("sagas", saga_id)
        return from_json(Erasure, self._transport.request_json("DELETE", path, is_idempotent=True))

    def rerun(self, saga_id: str, *, parameters: Fields | None = None, rerun_id: str | None = None) -> SagaResult:
        """Starts a new saga from a compensated one, and returns as soon as it is stored. It starts at most one."""
        path = build_path("sagas", saga_id, "rerun")
        body = {"parameters": parameters, "sagaId": rerun_id}
        return from_json(
            SagaResult, self._transport.request_json("POST", path, body, is_idempotent=True, prefer="respond-async")
        )

    def signal(self, saga_id: str, name: str, body: object = None) -> SagaResult:
        """Delivers `body` to the saga's `wait` steps for this signal, and returns immediately."""
        path = build_path("sagas", saga_id, "signals", name)
        return from_json(SagaResult, self._transport.request_json("POST", path, body, is_idempotent=True))

    def locks(self, *, limit: int | None = None, cursor: str | None = None) -> LockPage:
        """Lists the locks that sagas hold or wait for."""
        return from_json(LockPage, self._transport.get(build_path("locks", limit=limit, cursor=cursor)))

    def gaps(self, *, limit: int | None = None, cursor: str | None = None, reason: str | None = None) -> GapPage:
        """Lists the open gaps of all sagas."""
        return from_json(GapPage, self._transport.get(build_path("gaps", limit=limit, cursor=cursor, reason=reason)))

    def repair(
        self,
        saga_id: str,
        step_id: str,
        action: str,
        *,
        note: str | None = None,
        output: Fields | None = None,
        expected_details: Fields | None = None,
    ) -> SagaResult:
        """Applies one of a gap's `actions`, and waits until the saga ends or needs attention.

        A `force` fails with status 412 if `expected_details` differs from the gap's current `details`.
        """
        path = build_path("sagas", saga_id, "gaps", step_id)
        repair = {"action": action, "note": note, "output": output, "expectedDetails": expected_details}
        return self._poll_until_inactive(
            from_json(SagaResult, self._transport.request_json("POST", path, repair, prefer=self._prefer_wait))
        )

    def _poll_until_inactive(self, result: SagaResult, timeout: float = inf) -> SagaResult:
        deadline = time.monotonic() + timeout
        delay_seconds = INITIAL_POLL_INTERVAL_SECONDS
        while not result.is_settled and (remaining_seconds := deadline - time.monotonic()) > 0:
            time.sleep(min(delay_seconds, remaining_seconds))
            delay_seconds = min(delay_seconds * 2, MAX_POLL_INTERVAL_SECONDS)
            result = from_json(SagaResult, self._transport.get_across_restarts(build_path("sagas", result.saga_id)))
        return result

    def _post_saga(self, request: Fields, prefer: str) -> SagaResult:
        return from_json(
            SagaResult,
            self._transport.request_json("POST", build_path("sagas"), request, is_idempotent=True, prefer=prefer),
        )


@contextmanager
def _assign_saga_id(saga: Fields) -> Iterator[Fields]:
    saga_id = str(uuid4()) if saga.get("sagaId") is None else saga["sagaId"]
    try:
        yield {**saga, "sagaId": saga_id}
    except KiwiFabricError as error:
        error.saga_id = saga_id
        raise


class Definitions(Collection[Definition]):
    """Saved, versioned lists of steps. A saga of `{"definition": name, "parameters": …}` runs one."""

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport, "saga-definitions", "definitions", Definition)

    def put(
        self, name: str, definition: Fields, *, if_match: str | None = None, from_version: int | None = None
    ) -> Definition:
        """Saves a version, unless the `etag` in `if_match` is stale. Masks get the secrets of `from_version`."""
        path = build_path(self._route, name, fromVersion=from_version)
        return from_json(Definition, self._transport.request_json("PUT", path, definition, if_match=if_match))

    def get(self, name: str, version: int | None = None) -> Definition:
        return from_json(Definition, self._transport.get(build_path(self._route, name, version=version)))
