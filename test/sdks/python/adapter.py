"""Runs the scenarios' calls through the Python SDK: reads one JSON request per line and writes one JSON response."""

import io
import pickle
import re
import sys
import traceback
from dataclasses import fields, is_dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cache
from operator import attrgetter
from uuid import UUID

import simplejson

from kiwifabric import ApiError, KiwiFabricClient, QueryResult


class FailingStream(io.BytesIO):
    def read(self, size=-1):
        if chunk := super().read(size):
            return chunk
        raise OSError("Simulated read failure.")


def round_trip(client, table):
    """Stores values of native types, and returns the names of the columns whose values changed."""
    row = {
        "id": 9223372036854775807,
        "small": 1,
        "amount": Decimal("1234567890123456789012345678.0123456789"),
        "tiny": Decimal("1E-10"),
        "ratio": 0.1,
        "at": datetime(2030, 1, 31, 9, 0, 0, 123456, UTC),
        "day": date(2030, 1, 31),
        "clock": time(9),
        "guid": UUID("0a1b2c3d-0000-4000-8000-00000000000f"),
        "bytes": b"\x00\xff",
        "note": None,
    }
    client.sagas.run({"steps": [{"id": "store", "operation": "insert", "table": table, "payload": row}]})
    [stored_row] = client.query(f"SELECT * FROM {table} WHERE at = @at AND amount = @amount", row).to_dicts()
    return [name for name, value in row.items() if stored_row[name] != (str(value) if name == "guid" else value)]


def read_data_frames(client, sql):
    """Returns the first column in each DataFrame library, and how many rows match its values as parameters."""
    result = client.query(sql)
    name = result.columns[0].name
    column = result.to_pandas()[name].dropna()
    parameters = {"all": column, "scalar": column.to_numpy()[0]}
    return {
        "arrow": result.arrow[name].to_pylist(),
        "pandas": column.tolist(),
        "polars": result.to_polars()[name].to_list(),
        "metadata": result.arrow.schema.metadata,
        "matchCount": client.query(
            f"SELECT * FROM ({sql}) t WHERE {name} IN (@all) AND {name} = @scalar", parameters
        ).row_count,
    }


def send_float32(client):
    """Reads a `real`, and sends it back as a parameter from each DataFrame library."""
    result = client.query("SELECT CAST(0.1 AS real) AS n")
    column = result.to_pandas()["n"]
    parameters = {"pandas": column, "polars": result.to_polars()["n"], "scalar": column.to_numpy()[0]}
    request_id = client.query("SELECT 1 WHERE @scalar IN (@pandas) AND @scalar IN (@polars)", parameters).request_id
    return {"rows": result.to_dicts(), "requestId": request_id}


def send_nat(client):
    import pandas

    return client.query("SELECT @at", {"at": pandas.NaT})


def list_sagas(client, filters):
    since = filters.pop("from", None)
    return client.sagas.list(**filters, since=since and datetime.fromisoformat(since))


# A call that is not listed here is dispatched to the client method of the same name.
CALL_HANDLERS = {
    "roundTrip": round_trip,
    "readDataFrames": read_data_frames,
    "sendFloat32": send_float32,
    "sendNaT": send_nat,
    "sagas.list": list_sagas,
    "sagas.rerun": lambda client, saga_id, changes: client.sagas.rerun(
        saga_id, parameters=changes["parameters"], rerun_id=changes["sagaId"]
    ),
    "bulkOperations.create": lambda client, request: client.bulk_operations.create(
        request["action"], request["filter"], note=request["note"], dry_run=request["dryRun"]
    ),
    "resources.apply": lambda client, request: client.resources.apply(
        request["resources"], dry_run=request["dryRun"], prune=request["prune"], set_name=request["set"]
    ),
    "definitions.putIfMatch": lambda client, name, body, options: client.definitions.put(
        name, body, if_match=options["ifMatch"], from_version=options["fromVersion"]
    ),
    "virtualTables.updateIfMatch": lambda client, name, changes, options: client.virtual_tables.update(
        name, changes, if_match=options["ifMatch"]
    ),
    "dataSources.updateIfMatch": lambda client, name, changes, options: client.data_sources.update(
        name, changes, if_match=options["ifMatch"]
    ),
    "capabilities.updateIfMatch": lambda client, name, changes, options: client.capabilities.update(
        name, changes, if_match=options["ifMatch"]
    ),
    "keys.updateIfMatch": lambda client, name, changes, options: client.keys.update(
        name, changes, if_match=options["ifMatch"]
    ),
    "dataSources.deleteCascade": lambda client, name, options: client.data_sources.delete(name, **options),
    "sagas.force": lambda client, saga_id, step_id, repair: client.sagas.repair(
        saga_id, step_id, "force", expected_details=repair["expectedDetails"]
    ),
    "audit.list": lambda client, query: client.audit.list(**query),
    "sagas.locks": lambda client, page: client.sagas.locks(**page),
    "sagas.gaps": lambda client, page: client.sagas.gaps(**page),
    "sagas.repair": lambda client, saga_id, step_id, repair: client.sagas.repair(saga_id, step_id, **repair),
    "definitions.getVersion": lambda client, name, version: client.definitions.get(name, version),
    "dataSources.discover": lambda client, name, options: client.data_sources.discover(name, **options),
    "files.uploadStream": lambda client, text, name, format: client.files.upload(
        io.BytesIO(text.encode()), name=name, format=format
    ),
    "files.uploadFailingStream": lambda client, text, name: client.files.upload(
        FailingStream(text.encode()), name=name
    ),
}


def to_serializable(value):
    if not is_dataclass(value):
        return value.isoformat()
    members = {re.sub("_(.)", lambda m: m[1].upper(), f.name): getattr(value, f.name) for f in fields(value)}
    if isinstance(value, QueryResult):
        del members["arrow"]
        members["rows"] = value.to_dicts()
    return members


@cache
def get_client(url, key, retries, timeout, team):
    return KiwiFabricClient(url, api_key=key, retries=retries, timeout=timeout, team=team)


def handle_request(request):
    client = None
    try:
        client = get_client(
            request["url"], request["key"], request["retries"], request["timeoutSeconds"], request.get("team")
        )
        call, args = request["call"], request["args"]
        if call in CALL_HANDLERS:
            return {"value": CALL_HANDLERS[call](client, *args)}
        return {"value": attrgetter(re.sub("[A-Z]", lambda m: "_" + m[0].lower(), call))(client)(*args)}
    except Exception as raised:
        # Round-trip through pickle, as a process pool does.
        error = pickle.loads(pickle.dumps(raised))
        details = {
            "kind": "Argument" if type(error) is ValueError else type(error).__name__.removesuffix("Error"),
            "sagaId": getattr(error, "saga_id", None),
            "debugOutput": f"{traceback.format_exc()} {error!r} {client!r}",
        }
        return {"error": {**(vars(error) if isinstance(error, ApiError) else {}), **details}}


for line in sys.stdin:
    print(
        simplejson.dumps(handle_request(simplejson.loads(line, use_decimal=True)), default=to_serializable), flush=True
    )
