import random
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from ._wire import dumps, from_json, loads
from .errors import ERROR_BY_STATUS, ApiError, Fault, TransportError

CONNECT_TIMEOUT_SECONDS = 10
INITIAL_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 4
MAX_RETRY_AFTER_SECONDS = 30
# With the backoff, this many retries take about a minute.
EXTENDED_RETRY_COUNT = 20
MAX_IDLE_CONNECTIONS = 32


def build_path(*names: str, **query: object) -> str:
    """Builds an API path, escaping each name so that it is a single segment."""
    if "" in names:
        raise ValueError("A name or an id cannot be empty.")
    segments = [name.replace(".", "%2E") if name in (".", "..") else quote(name, safe="") for name in names]
    query_params = {name: value for name, value in query.items() if value is not None}
    return "/api/" + "/".join(segments) + (f"?{urlencode(query_params, doseq=True)}" if query_params else "")


class Transport:
    """The HTTP layer: authentication, connection pooling and retries."""

    def __init__(self, url: str, api_key: str, timeout: float, retries: int, team: str | None) -> None:
        # The messages omit the values, in case a secret was passed as the wrong argument.
        if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise ValueError("The URL must be like http://localhost:8080, with no user, query or fragment.")
        if not re.fullmatch(r"[ -~]+", (api_key or "").strip()):
            raise ValueError("The API key must be one line of ASCII text.")
        self.url = url.rstrip("/")
        self.timeout = timeout
        self.retries = retries
        self._team = team
        self._authorization = f"Bearer {api_key.strip()}"
        self._pool = urllib3.PoolManager(
            maxsize=MAX_IDLE_CONNECTIONS,
            retries=False,
            timeout=urllib3.Timeout(connect=min(timeout, CONNECT_TIMEOUT_SECONDS), read=timeout),
        )

    def close(self) -> None:
        self._pool.clear()

    def get(self, path: str) -> Any:
        return self.request_json("GET", path, is_idempotent=True)

    def get_across_restarts(self, path: str) -> Any:
        """Sends a GET, retrying long enough to survive a server restart, unless retries are disabled."""
        return self.parse_json(
            self.send_with_retries("GET", path, None, {}, self.retries and max(self.retries, EXTENDED_RETRY_COUNT))
        )

    def request_json(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        is_idempotent: bool = False,
        prefer: str | None = None,
        if_match: str | None = None,
    ) -> Any:
        headers = {name: value for name, value in (("Prefer", prefer), ("If-Match", if_match)) if value is not None}
        return self.parse_json(
            self.send_with_retries(method, path, body, headers, self.retries if is_idempotent else 0)
        )

    def parse_json(self, response_body: bytes) -> Any:
        try:
            return loads(response_body)
        except ValueError as error:
            raise self.create_invalid_response_error() from error

    def create_invalid_response_error(self) -> TransportError:
        return TransportError(f"The response from {self.url} is truncated or is not from Kiwi Fabric.")

    def send_with_retries(
        self, method: str, path: str, body: object, headers: Mapping[str, str], retries: int
    ) -> bytes:
        content = None if body is None else dumps(body)
        if content:
            headers = {**headers, "Content-Type": "application/json"}
        for attempt in range(retries):
            delay_seconds = min(INITIAL_BACKOFF_SECONDS * 2**attempt, MAX_BACKOFF_SECONDS) * random.uniform(0.5, 1)
            try:
                response = self._send_request(method, path, content, headers)
            except TransportError as error:
                if isinstance(error.__cause__, urllib3.exceptions.ReadTimeoutError):
                    raise
            else:
                if not _is_transient_error(response):
                    return _read_body(response)
                retry_after = response.headers.get("Retry-After", "")
                delay_seconds += min(int(retry_after), MAX_RETRY_AFTER_SECONDS) if retry_after.isdecimal() else 0
            time.sleep(delay_seconds)
        return self.send_once(method, path, content, headers)

    def send_once(
        self, method: str, path: str, content: bytes | Iterable[bytes] | None, headers: Mapping[str, str]
    ) -> bytes:
        return _read_body(self._send_request(method, path, content, headers))

    def _send_request(
        self, method: str, path: str, content: bytes | Iterable[bytes] | None, headers: Mapping[str, str]
    ) -> urllib3.BaseHTTPResponse:
        if self._team is not None:
            path += ("&" if "?" in path else "?") + urlencode({"team": self._team})
        try:
            return self._pool.urlopen(
                method,
                self.url + path,
                body=content,
                headers={**headers, "Authorization": self._authorization},
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise TransportError(f"No complete response arrived from {self.url}: {error.__cause__ or error}") from error


def _is_transient_error(response: urllib3.BaseHTTPResponse) -> bool:
    # A gateway's 502 or 504 is transient. The server's own reports a source or query failure, which recurs.
    return response.status in (429, 503) or (response.status in (502, 504) and not _is_problem(response))


def _is_problem(response: urllib3.BaseHTTPResponse) -> bool:
    return response.headers.get("Content-Type", "").startswith("application/problem+json")


def _read_body(response: urllib3.BaseHTTPResponse) -> bytes:
    if response.status < 300:
        return response.data
    problem = loads(response.data) if _is_problem(response) else {}
    raise ERROR_BY_STATUS.get(response.status, ApiError)(
        response.status,
        problem.get("detail", f"The server responded with status {response.status}."),
        problem.get("code"),
        problem.get("hint"),
        from_json(list[Fault], problem.get("errors", [])),
    )
