import builtins
from dataclasses import dataclass, field
from datetime import datetime

from ._transport import Transport, build_path
from ._wire import Fields, from_json


@dataclass(frozen=True)
class Caller:
    """The name, scopes and grants of an API key."""

    name: str
    scopes: list[str]
    areas: list[str]
    team: str | None
    """None if the key sees all teams."""
    sources: list[str] | None
    """None if the key may use all sources."""
    definitions: list[str] | None
    """None if the key may use all definitions."""
    inline_steps: bool


@dataclass(frozen=True)
class ApiKey(Caller):
    id: str
    created_at: datetime
    expires_at: datetime | None
    prefix: str | None
    last_used_at: datetime | None
    etag: str


@dataclass(frozen=True)
class CreatedApiKey(ApiKey):
    key: str = field(repr=False)
    """The secret key, which no other response contains. `repr` omits it."""


class Keys:
    """Manages API keys. Needs the scope `admin`."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def create(self, fields: Fields) -> CreatedApiKey:
        """Takes `name`, `scopes`, `team`, `sources`, `definitions`, `areas`, `inlineSteps` and `expiresAt`."""
        return from_json(CreatedApiKey, self._transport.request_json("POST", build_path("keys"), fields))

    def list(self) -> builtins.list[ApiKey]:
        """Lists the keys that are not revoked."""
        return from_json(list[ApiKey], self._transport.get(build_path("keys"))["keys"])

    def update(self, key_id: str, changes: Fields, *, if_match: str | None = None) -> ApiKey:
        """Updates a key, unless the `etag` in `if_match` is stale.

        An omitted field keeps its value, and None restores its default.
        """
        path = build_path("keys", key_id)
        return from_json(ApiKey, self._transport.request_json("PUT", path, changes, if_match=if_match))

    def revoke(self, key_id: str) -> None:
        self._transport.request_json("DELETE", build_path("keys", key_id))
