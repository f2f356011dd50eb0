from typing import Self

from ._transport import Transport, build_path
from ._wire import Fields, from_json
from .audit import Audit
from .bulk_operations import BulkOperations
from .catalog import Capabilities, DataSources, VirtualTables
from .files import Files
from .keys import Caller, Keys
from .query import QueryResult, run_query
from .resources import Resources
from .sagas import Definitions, Sagas


class KiwiFabricClient:
    """A thread-safe Kiwi Fabric client.

    `timeout` is the read timeout in seconds; the server's query timeout is 300.
    `retries` is the maximum number of retries of an idempotent call.
    `team` is, for a key that sees all teams, the team as which every call acts.
    """

    def __init__(
        self, url: str, api_key: str, *, timeout: float = 330, retries: int = 4, team: str | None = None
    ) -> None:
        self._transport = Transport(url, api_key, timeout, retries, team)
        self.sagas = Sagas(self._transport)
        self.bulk_operations = BulkOperations(self._transport)
        self.definitions = Definitions(self._transport)
        self.data_sources = DataSources(self._transport)
        self.capabilities = Capabilities(self._transport)
        self.virtual_tables = VirtualTables(self._transport)
        self.files = Files(self._transport)
        self.resources = Resources(self._transport)
        self.keys = Keys(self._transport)
        self.audit = Audit(self._transport)

    def query(self, sql: str, parameters: Fields | None = None) -> QueryResult:
        """Runs one T-SQL `SELECT`. Parameters are named without the `@`."""
        return run_query(self._transport, build_path("query"), {"sql": sql, "parameters": parameters or {}})

    def me(self) -> Caller:
        """Returns the name, scopes and grants of this client's API key."""
        return from_json(Caller, self._transport.get(build_path("me")))

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"KiwiFabricClient({self._transport.url!r})"
