"""Reading reports from whatever files a user has."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from aestan.data.codes import ValueMapSource
from aestan.data.readers import faers, vaers
from aestan.data.readers.archives import Paths, as_paths, members_of
from aestan.data.readers.names import NameMap, rename_products
from aestan.data.readers.tidy import read_reports
from aestan.data.reports.definitions import Pools
from aestan.data.reports.reports import Reports
from aestan.errors import InputError
from aestan.wording import listed

_TABLES = "tables"


def file_kind(paths: Paths) -> str:
    """Return what the files are, by their names: ``"VAERS"``, ``"FAERS"`` or ``"tables"``."""
    examples: dict[str, Path] = {}
    for path in as_paths(paths):
        names = [member.name for member in members_of(path)]
        patterns = {"VAERS": vaers.FILE_NAME, "FAERS": faers.FILE_NAME}
        kinds = [kind for kind, pattern in patterns.items() if any(map(pattern.fullmatch, names))]
        if not kinds and (path.is_dir() or path.suffix.lower() == ".zip"):
            raise InputError(
                f"{path} holds no VAERS file (such as 2021VAERSDATA.csv) and no FAERS ASCII file "
                "(such as DEMO24Q1.txt). Give a table of reports by its own path."
            )
        examples |= dict.fromkeys(kinds or [_TABLES], path)
    if len(examples) > 1:
        mixed = listed(f"{kind} ({path})" for kind, path in examples.items())
        raise InputError(f"Different kinds of file cannot be read together: {mixed}.")
    return next(iter(examples))


def read_files(
    paths: Paths,
    *,
    columns: Mapping[str, str] | None = None,
    list_separator: str | None = None,
    value_map: ValueMapSource | None = None,
    primary_only: bool = False,
    by_manufacturer: bool = False,
    roles: str | Iterable[str] | None = None,
    keep_duplicates: bool = False,
    drop_duplicates: bool = False,
    name_map: NameMap | None = None,
    exclude: str | Iterable[str] = (),
    pool: Pools | None = None,
) -> Reports:
    """Read VAERS downloads, FAERS downloads or tables of reports.

    Parameters
    ----------
    paths : path or list of paths
        Files of one kind.
    columns, list_separator, value_map, primary_only, roles, keep_duplicates, drop_duplicates
        As for `read_reports`, `read_vaers` and `read_faers`. Each is refused for other files.
    name_map : path, pandas.DataFrame or mapping, optional
        New names for products: a table of ``name`` and ``product``.
    by_manufacturer, exclude, pool
        Apply `Reports.by_manufacturer`, `Reports.exclude_events` and `Reports.pool_events`.

    Returns
    -------
    Reports
    """
    paths = as_paths(paths)
    kind = file_kind(paths)
    for option, given, needs in (
        ("Naming columns", columns, _TABLES),
        ("A list separator", list_separator, _TABLES),
        ("A value map", value_map is not None, _TABLES),
        ("Asking to drop duplicates", drop_duplicates, _TABLES),
        ("Keeping primary reports only", primary_only, "VAERS"),
        ("Choosing drug roles", roles, "FAERS"),
        ("Keeping duplicates", keep_duplicates, "FAERS"),
    ):
        if given and kind != needs:
            raise InputError(f"{option} applies to {needs} only, and {paths[0]} is not such a file.")
    if kind == "FAERS":
        reports = faers.read_faers(paths, roles=roles, name_map=name_map, keep_duplicates=keep_duplicates)
    elif kind == "VAERS":
        reports = vaers.read_vaers(paths, primary_only=primary_only)
    else:
        reports = _read_tables(
            paths,
            columns=columns,
            list_separator=list_separator,
            value_map=value_map,
            drop_duplicates=drop_duplicates,
        )
    if name_map is not None and kind != "FAERS":
        reports = rename_products(reports, name_map)
    if by_manufacturer:
        reports = reports.by_manufacturer()
    if exclude:
        reports = reports.exclude_events(exclude)
    return reports if pool is None else reports.pool_events(pool)


def _read_tables(paths: list[Path], **options: Any) -> Reports:
    once = list({path.resolve(): path for path in paths}.values())
    reports = read_reports(once, **options)
    if len(once) == len(paths):
        return reports
    return replace(reports, notes=("Read each file once, though some were given twice.", *reports.notes))
