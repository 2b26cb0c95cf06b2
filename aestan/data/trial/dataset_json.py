"""CDISC's Dataset-JSON: version 1.1, whole or a row a line, and version 1.0."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from aestan.data.tables.text import header_key
from aestan.errors import InputError

MOST_BYTES = 1 << 30  # parsed JSON takes about ten times its size in memory


def is_dataset_json(path: Path) -> bool:
    """Whether a file is named as Dataset-JSON is."""
    return path.suffix.lower() in (".json", ".ndjson")


def read_dataset_json(path: Path, wanted: set[str]) -> pd.DataFrame:
    """Return the columns whose `header_key` is wanted, or all if none is."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} holds over {MOST_BYTES >> 30} GB of JSON. Use XPT or Parquet.")
    try:
        document = _parse(path)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as JSON; it may be damaged or cut off: {error}") from None
    try:
        names, rows, promised = _contents(document)
        ragged = [number for number, row in enumerate(rows, start=1) if len(row) != len(names)]
    except KeyError, TypeError, ValueError, AttributeError:
        raise InputError(f"{path} is JSON, but not CDISC's Dataset-JSON with one data set.") from None
    if promised != len(rows):
        raise InputError(f"{path} says that it has {promised} records, but holds {len(rows):,}.")
    if ragged:
        raise InputError(f"{path}, row {ragged[0]}: its values do not match the {len(names)} columns.")
    used = [at for at, name in enumerate(names) if header_key(name) in wanted] or range(len(names))
    cells = [[None if row[at] is None else str(row[at]) for at in used] for row in rows]
    return pd.DataFrame(cells, columns=[names[at] for at in used], dtype="str")


def _parse(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        return json.loads(path.read_bytes())
    head, *rows = (json.loads(line) for line in path.read_bytes().splitlines() if line.strip())
    return head | {"rows": rows} if isinstance(head, dict) else head


def _contents(document: Any) -> tuple[list[str], list[list[Any]], Any]:
    """Return the columns' names, the rows, and how many rows the file says it has."""
    if "columns" in document:
        return [column["name"] for column in document["columns"]], document["rows"], document["records"]
    (dataset,) = (document.get("clinicalData") or document["referenceData"])["itemGroupData"].values()
    return [item["name"] for item in dataset["items"]], dataset["itemData"], dataset["records"]
