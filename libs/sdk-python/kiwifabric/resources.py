from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._transport import Transport, build_path
from ._wire import Fields, from_json


@dataclass(frozen=True)
class ResourceChange:
    kind: str
    action: str
    name: str
    differences: list[dict[str, Any]]
    """Each has a `pointer`, and the values `before` and `after` with their secrets masked."""


@dataclass(frozen=True)
class ApplyResult:
    changes: list[ResourceChange]
    unchanged_count: int


class Resources:
    """Applies and exports sources, capabilities, virtual tables and definitions as documents."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def apply(
        self, resources: Sequence[Fields], *, dry_run: bool = False, prune: bool = False, set_name: str | None = None
    ) -> ApplyResult:
        """Stores all of `resources`, or none. With `prune`, deletes the other resources of the set `set_name`."""
        body = {"resources": resources, "dryRun": dry_run, "prune": prune, "set": set_name}
        return from_json(ApplyResult, self._transport.request_json("POST", build_path("apply"), body))

    def export(self) -> list[dict[str, Any]]:
        """Returns the documents that `apply` takes, with their secrets masked."""
        resources: list[dict[str, Any]] = self._transport.get(build_path("export"))["resources"]
        return resources
