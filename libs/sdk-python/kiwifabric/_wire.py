"""Lossless JSON serialization, and conversion of JSON to dataclasses."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints
from uuid import UUID

import simplejson

from .errors import TransportError

T = TypeVar("T")
Fields = Mapping[str, Any]
"""A JSON object, with the names that the HTTP API gives it."""


def dumps(value: object) -> bytes:
    # encoding=None stops simplejson from decoding bytes as text.
    text: str = simplejson.dumps(value, default=_to_serializable, use_decimal=False, allow_nan=False, encoding=None)
    return text.encode()


def _to_serializable(value: Any) -> object:
    match value:
        case Decimal() if value.is_finite():
            # T-SQL would parse a number with an exponent as a float.
            return simplejson.RawJSON(f"{value:f}")
        case date() | time() if value == value:
            # pandas' NaT is a datetime that is not equal to itself, and would be sent as the text "NaT".
            return value.isoformat()
        case UUID():
            return str(value)
        case bytes() | bytearray() | memoryview():
            return b64encode(value).decode()
        case Mapping():
            return dict(value)
        case set() | frozenset() | range():
            return list(value)
        case _ if hasattr(value, "dtype") and (array := value.__array__()).dtype.kind not in "mM":
            # DataFrame values and columns, except NumPy times, which would become nanosecond counts.
            # A narrow float is converted through its text, since widening turns 0.1 into 0.10000000149011612.
            is_narrow = array.dtype.name in ("float16", "float32")
            return (array.astype(str).astype(float) if is_narrow else array).tolist()
    raise TypeError(f"A value of the type {type(value).__name__} cannot be sent as JSON.")


def loads(text: bytes) -> Any:
    return simplejson.loads(text, use_decimal=True)


def from_json(target_type: type[T], value: Any) -> T:
    """Converts parsed JSON to `target_type`, using its type annotations. Unknown keys are ignored."""
    return cast(T, _convert_value(target_type, value))


def _convert_value(target_type: Any, value: Any) -> Any:
    if isinstance(target_type, UnionType):
        return None if value is None else _convert_value(get_args(target_type)[0], value)
    if value is None:
        raise TransportError("The response is not from Kiwi Fabric: a required field is missing.")
    if get_origin(target_type) is list:
        return [_convert_value(get_args(target_type)[0], item) for item in value]
    if isinstance(target_type, type) and is_dataclass(target_type):
        return target_type(
            **{name: _convert_value(hint, value.get(json_key)) for name, json_key, hint in _list_fields(target_type)}
        )
    if target_type is datetime:
        return datetime.fromisoformat(value)
    return float(value) if target_type is float else value


@cache
def _list_fields(target_type: type) -> list[tuple[str, str, Any]]:
    return [
        (name, re.sub("_(.)", lambda match: match[1].upper(), name), hint)
        for name, hint in get_type_hints(target_type).items()
    ]
