from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._collection import Collection, T
from ._transport import Transport, build_path
from ._wire import Fields, from_json
from .query import Column, QueryResult, run_query


@dataclass(frozen=True)
class DataSource:
    id: str
    name: str
    type: str
    sub_type: str | None
    connection_string_template: str
    """With its secrets masked."""
    description: str | None
    username: str | None
    options: dict[str, Any]
    is_active: bool
    """False while the source is paused."""
    last_error: str | None = None
    """Why the server cannot open the source."""
    etag: str | None = None


@dataclass(frozen=True)
class SourceTest:
    ok: bool
    message: str


@dataclass(frozen=True)
class CapabilityColumn(Column):
    is_nullable: bool | None


@dataclass(frozen=True)
class Workbook:
    sheet: str
    """The sheet that the table reads."""
    sheets: list[str]


@dataclass(frozen=True)
class Capability:
    data_source_name: str
    table_name: str
    source_name: str
    description: str | None
    kind: str
    columns: list[CapabilityColumn]
    identity_column: str | None
    key_columns: list[str]
    predicate_capabilities: str
    supports_projection: bool
    supports_paging: bool
    options: dict[str, Any]
    workbook: Workbook | None = None
    etag: str | None = None


@dataclass(frozen=True)
class VirtualTable:
    name: str
    description: str | None
    sql: str
    uses: list[str]
    columns: list[Column]
    error: str | None
    """Why the virtual table is invalid, after a change to a table that it uses."""
    etag: str | None = None


class Registry(Collection[T]):
    def create(self, fields: Fields) -> T:
        return from_json(self._item_type, self._transport.request_json("POST", build_path(self._route), fields))

    def update(self, name: str, changes: Fields, *, if_match: str | None = None) -> T:
        """Updates a resource, unless the `etag` in `if_match` is stale. An omitted field keeps its value."""
        path = build_path(self._route, name)
        return from_json(self._item_type, self._transport.request_json("PUT", path, changes, if_match=if_match))


class VirtualTables(Registry[VirtualTable]):
    def __init__(self, transport: Transport) -> None:
        super().__init__(transport, "virtual-tables", "virtualTables", VirtualTable)


class DataSources(Registry[DataSource]):
    def __init__(self, transport: Transport) -> None:
        super().__init__(transport, "datasources", "dataSources", DataSource)

    def delete(self, name: str, *, cascade: bool = False) -> None:
        """With `cascade`, also deletes the source's capabilities."""
        self._transport.request_json("DELETE", build_path(self._route, name, cascade="true" if cascade else None))

    def test(self, name: str) -> SourceTest:
        return from_json(
            SourceTest, self._transport.request_json("POST", build_path(self._route, name, "test"), is_idempotent=True)
        )

    def discover(
        self,
        name: str,
        *,
        register: bool = False,
        refresh: bool = False,
        prefix: str | None = None,
        tables: Sequence[str] | None = None,
    ) -> list[Capability]:
        request = {"register": register, "refresh": refresh, "prefix": prefix, "tables": tables}
        response_body = self._transport.request_json("POST", build_path(self._route, name, "discover"), request)
        return from_json(list[Capability], response_body["tables"])


class Capabilities(Registry[Capability]):
    def __init__(self, transport: Transport) -> None:
        super().__init__(transport, "capabilities", "capabilities", Capability)

    def execute(self, name: str, parameters: Fields | None = None) -> QueryResult:
        """Runs an `SpRead` procedure."""
        return run_query(self._transport, build_path(self._route, name, "execute"), {"parameters": parameters or {}})
