import builtins
from typing import Generic, TypeVar

from ._transport import Transport, build_path
from ._wire import from_json

T = TypeVar("T")


class Collection(Generic[T]):
    """A collection of server resources of one type, addressed by name."""

    def __init__(self, transport: Transport, route: str, list_key: str, item_type: type[T]) -> None:
        self._transport = transport
        self._route = route
        self._list_key = list_key
        self._item_type = item_type

    def list(self) -> builtins.list[T]:
        return [
            from_json(self._item_type, item) for item in self._transport.get(build_path(self._route))[self._list_key]
        ]

    def get(self, name: str) -> T:
        return from_json(self._item_type, self._transport.get(build_path(self._route, name)))

    def delete(self, name: str) -> None:
        self._transport.request_json("DELETE", build_path(self._route, name))
