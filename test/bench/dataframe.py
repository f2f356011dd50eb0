"""Times loading a query result into a DataFrame, alternating with a bare HTTP request that discards the response."""

import json
import os
import sys
from http.client import HTTPConnection
from statistics import median
from time import perf_counter, process_time
from urllib.parse import urlsplit

from kiwifabric import KiwiFabricClient

ROUNDS = 5

url, api_key = os.environ["KIWI_URL"], os.environ["KIWI_API_KEY"]
sql, expected_row_count = sys.argv[1], int(sys.argv[2])
client = KiwiFabricClient(url, api_key)
connection = HTTPConnection(urlsplit(url).netloc)
buffer = bytearray(1 << 20)


def read_raw_response():
    headers = {
        "Authorization": f"Bearer {api_key}",
        "Content-Type": "application/json",
        "Accept": "application/vnd.apache.arrow.stream",
    }
    connection.request("POST", "/api/query", json.dumps({"sql": sql}), headers)
    response = connection.getresponse()
    while response.readinto(buffer):
        pass
    return int(response.headers["X-Row-Count"])


readers = {
    "bare HTTP": read_raw_response,
    "pandas": lambda: len(client.query(sql).to_pandas()),
    "polars": lambda: len(client.query(sql).to_polars()),
}


def measure_times(read_rows):
    start, cpu_start = perf_counter(), process_time()
    assert read_rows() == expected_row_count
    return perf_counter() - start, process_time() - cpu_start


# The first round warms the server and imports the libraries, and is not counted.
_, *rounds = [{name: measure_times(read_rows) for name, read_rows in readers.items()} for _ in range(1 + ROUNDS)]
bare_seconds = median(times["bare HTTP"][0] for times in rounds)
for name in readers:
    seconds, cpu_seconds = (median(times[name][index] for times in rounds) for index in (0, 1))
    print(
        f"  {name}: {seconds:.2f} s, {seconds / bare_seconds:.2f} times bare HTTP, {cpu_seconds * 1000:.0f} ms of CPU"
    )
