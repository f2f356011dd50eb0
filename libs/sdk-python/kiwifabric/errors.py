from collections.abc import Sequence
from dataclasses import dataclass


class KiwiFabricError(Exception):
    """The base class of the errors that a call can fail with."""

    saga_id: str | None = None
    """Set by `run` and `submit`. Resubmitting the saga with this id cannot run it twice."""


class TransportError(KiwiFabricError):
    """No complete response arrived. The server may have processed the request."""


@dataclass(frozen=True)
class Fault:
    pointer: str
    """A JSON Pointer into the request."""
    detail: str


class ApiError(KiwiFabricError):
    """The server returned an error response. `code` is None when the response is from a gateway."""

    def __init__(
        self, status: int, detail: str, code: str | None = None, hint: str | None = None, errors: Sequence[Fault] = ()
    ) -> None:
        # Pickling rebuilds an exception from these.
        super().__init__(status, detail, code, hint, errors)
        self.status = status
        self.detail = detail
        self.code = code
        self.hint = hint
        self.errors = list(errors)

    def __str__(self) -> str:
        return f"{self.detail} {self.hint}" if self.hint else self.detail


class ValidationError(ApiError):
    """400, 413, 415 or 422: the request is invalid."""


class AuthenticationError(ApiError):
    """401: the API key is invalid or revoked."""


class ForbiddenError(ApiError):
    """403: the API key lacks the required permission."""


class NotFoundError(ApiError):
    """404: the resource does not exist."""


class ConflictError(ApiError):
    """409: the name or id is already in use, or the resource's state does not allow the operation."""


ERROR_BY_STATUS: dict[int, type[ApiError]] = {
    **dict.fromkeys([400, 413, 415, 422], ValidationError),
    401: AuthenticationError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
}
