"""Dataclasses to and from JSON's types. Annotations say what comes back: a file never names a class."""

import dataclasses
import sys
from annotationlib import Format, get_annotations
from collections import ChainMap
from collections.abc import Collection, Mapping
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

Tables = dict[str, pd.DataFrame]

# Classes that an annotation may name without importing them, as a fit names its model.
FORWARD_NAMES: dict[str, type] = {}
_TABLE, _SHAPE = "$table", "$shape"


def to_plain(value: Any, tables: Tables | None = None, name: str = "table") -> Any:
    """Return nested dataclasses, mappings and sequences as JSON's types.

    Given ``tables``, DataFrames and arrays are moved into it and a reference is left. Otherwise they become lists.
    """
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    if isinstance(value, pd.DataFrame | np.ndarray) and tables is not None:
        key = f"{name if name.isascii() and name.isidentifier() else 'table'}_{len(tables)}"
        if isinstance(value, pd.DataFrame):
            tables[key] = value
            return {_TABLE: key}
        tables[key] = pd.DataFrame({"value": value.ravel()})
        return {_TABLE: key, _SHAPE: list(value.shape)}
    if isinstance(value, pd.DataFrame):
        return to_plain(value.to_dict("records"))
    if isinstance(value, np.ndarray | np.generic | pd.Index | pd.Series):
        return value.tolist()
    if isinstance(value, Mapping):
        return {to_plain(key): to_plain(item, tables, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [to_plain(item, tables, name) for item in value]
    if isinstance(value, Enum):
        return value.value
    return str(value) if isinstance(value, PurePath) else value


def from_plain(kind: Any, plain: Any, tables: Tables | None = None) -> Any:
    """Rebuild what `to_plain` was given, as the annotation ``kind``.

    Lists come back as tuples unless annotated as lists. Fields that are absent take their defaults. Of a union of
    dataclasses, the first that has all the saved fields is taken.
    """
    if isinstance(plain, Mapping) and _TABLE in plain and tables is not None:
        table = tables[plain[_TABLE]]
        return table["value"].to_numpy(copy=True).reshape(plain[_SHAPE]) if _SHAPE in plain else table
    if plain is None:
        return None
    if get_origin(kind) is Union:
        kind = next((member for member in get_args(kind) if _could_be(member, plain)), Any)
    origin, members = get_origin(kind) or kind, get_args(kind)
    if isinstance(plain, Mapping):
        if dataclasses.is_dataclass(kind) and isinstance(kind, type):
            return kind(**fields_from_plain(kind, plain, tables))
        key_kind, item_kind = members if len(members) == 2 else (Any, Any)
        return {
            key_kind(key) if key_kind in (int, float) else key: from_plain(item_kind, item, tables)
            for key, item in plain.items()
        }
    if isinstance(plain, list | tuple):
        if origin is pd.Index:
            return pd.Index(plain)
        fixed = origin is tuple and len(members) == len(plain) and Ellipsis not in members
        kinds = members if fixed else [members[0] if members else Any] * len(plain)
        items = (from_plain(each, item, tables) for each, item in zip(kinds, plain, strict=True))
        return (origin if origin in (list, set, frozenset) else tuple)(items)
    return kind(plain) if isinstance(kind, type) and issubclass(kind, Enum | PurePath) else plain


def fields_from_plain(owner: type, plain: Mapping[str, Any], tables: Tables | None = None) -> dict[str, Any]:
    """Return the arguments of the dataclass ``owner``, each rebuilt as its annotation says."""
    return {name: from_plain(annotation(owner, name), item, tables) for name, item in plain.items()}


@cache
def annotation(owner: type, field: str) -> Any:
    """Return a field's type, or Any if that names something imported only for type checking."""
    for base in owner.__mro__:
        if field in (written := get_annotations(base, format=Format.STRING)):
            # One field at a time, so that another's missing name does no harm.
            alone = type("Field", (), {"__annotations__": {field: written[field]}})
            names = ChainMap(vars(sys.modules[base.__module__]), FORWARD_NAMES)
            try:
                return get_type_hints(alone, {}, names)[field]
            except NameError:
                break
    return Any


def _could_be(kind: Any, plain: Any) -> bool:
    origin = get_origin(kind) or kind
    if dataclasses.is_dataclass(kind):
        return isinstance(plain, Mapping) and plain.keys() <= {
            field.name for field in dataclasses.fields(kind)
        }
    if not isinstance(origin, type) or origin in (str, pd.DataFrame):
        return origin is str and isinstance(plain, str)
    if isinstance(plain, Mapping):
        return issubclass(origin, Mapping)
    if isinstance(plain, list | tuple):
        return issubclass(origin, Collection) and not issubclass(origin, Mapping)
    return issubclass(origin, Enum)
