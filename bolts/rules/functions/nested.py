"""Functions of arrays and objects."""

from typing import Annotated, Any

from bolts.rules.errors import show
from bolts.rules.functions.catalog import scalar
from bolts.rules.functions.conversion import parse_json
from bolts.rules.functions.json_path import Path, parse_path
from bolts.rules.language.operators import as_key
from topology.api.errors import BadRecord

JsonPath = Annotated[Path, str, parse_path]


@scalar(on_null=0)
def cardinality(value: Any) -> int:
    return len(value) if type(value) in (list, dict) else 0


@scalar(takes_null=True)
def array_contains(array: list[Any] | None, value: Any) -> bool:
    return as_key(value) in map(as_key, array or ())


@scalar(takes_null=True)
def object_construct(*keys_and_values: Any) -> dict[str, Any]:
    keys, values = keys_and_values[::2], keys_and_values[1::2]
    for key in keys:
        if type(key) is not str:
            raise BadRecord(f"object_construct() takes text as a key, not {show(key)}.")
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None}


@scalar()
def json_path_query(value: Any, path: JsonPath) -> Any:
    found = _find(value, path)
    return next(iter(found), None) if path.is_single else found


@scalar()
def json_path_query_first(value: Any, path: JsonPath) -> Any:
    return next(iter(_find(value, path)), None)


@scalar(on_null=False)
def json_path_exists(value: Any, path: JsonPath) -> bool:
    return any(found is not None for found in _find(value, path))


def _find(value: Any, path: Path) -> list[Any]:
    return path.find(parse_json(value) if type(value) is str else value)
