from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from ._transport import Transport, build_path
from ._wire import from_json


@dataclass(frozen=True)
class AuditEntry:
    at: datetime
    by: str
    """The name of the key that made the change."""
    action: str
    target: str
    changed_fields: list[str]
    details: dict[str, Any] | None


@dataclass(frozen=True)
class AuditPage:
    entries: list[AuditEntry]
    next_cursor: str | None


class Audit:
    """Reads who changed what. Needs the scope `admin`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def list(
        self,
        *,
        action: str | None = None,
        by: str | None = None,
        target: str | None = None,
        since: date | None = None,
        until: date | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> AuditPage:
        """Lists audit entries, newest first."""
        period = {"from": since and since.isoformat(), "to": until and until.isoformat()}
        path = build_path("audit", action=action, by=by, target=target, limit=limit, cursor=cursor, **period)
        return from_json(AuditPage, self._transport.get(path))
