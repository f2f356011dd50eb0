from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import pyarrow

from ._transport import Transport
from ._wire import Fields, from_json, loads
from .errors import TransportError

if TYPE_CHECKING:
    import pandas
    import polars

ARROW_MEDIA_TYPE = "application/vnd.apache.arrow.stream"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    precision: int | None
    scale: int | None


@dataclass(frozen=True)
class SourceSummary:
    data_source_name: str
    table_name: str
    rows_fetched: int | None
    start_ms: float
    duration_ms: float
    predicate_pushdown: bool
    projection_pushdown: bool
    paging_pushdown: bool
    aggregate_pushdown: bool
    joined_tables: list[str]
    pushed_predicates: list[str]
    pushed_keys: list[str]
    executed_sql: str


@dataclass(frozen=True)
class QueryResult:
    arrow: pyarrow.Table = field(repr=False)
    row_count: int
    columns: list[Column]
    original_sql: str
    total_ms: float
    request_id: str
    source_summaries: list[SourceSummary] = field(repr=False)

    def to_pandas(self) -> "pandas.DataFrame":
        """Returns Arrow-backed columns, so nothing is copied, and a NULL does not turn integers into floats."""
        import pandas

        return self.arrow.to_pandas(types_mapper=pandas.ArrowDtype)

    def to_polars(self) -> "polars.DataFrame":
        import polars

        return cast(polars.DataFrame, polars.from_arrow(self.arrow, rechunk=False))

    def to_dicts(self) -> list[dict[str, Any]]:
        """Returns the rows. A `float` column has its shortest decimal form: 0.1, not 0.10000000149011612."""
        columns = [
            column.cast(pyarrow.string()).cast(pyarrow.float64()) if column.type == pyarrow.float32() else column
            for column in self.arrow.columns
        ]
        return cast(list[dict[str, Any]], pyarrow.table(columns, names=self.arrow.column_names).to_pylist())


def run_query(transport: Transport, path: str, request: Fields) -> QueryResult:
    response_body = transport.send_with_retries("POST", path, request, {"Accept": ARROW_MEDIA_TYPE}, transport.retries)
    try:
        table = pyarrow.ipc.open_stream(response_body).read_all()
    except (pyarrow.ArrowException, OSError) as error:
        raise transport.create_invalid_response_error() from error
    # The schema metadata contains SQL and its values. Strip it, so that it is not written to files with the table.
    result = from_json(QueryResult, {**loads(table.schema.metadata[b"kiwi"]), "arrow": table.replace_schema_metadata()})
    # Arrow accepts a stream that is truncated between batches, and a gateway may drop Content-Length.
    if table.num_rows != result.row_count:
        raise TransportError(f"The response from {transport.url} has {table.num_rows} of {result.row_count} rows.")
    return result
