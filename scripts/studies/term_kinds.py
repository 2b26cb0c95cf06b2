"""List the kinds given to terms that the word rules were not written from, for someone to check.

Usage: python scripts/studies/term_kinds.py ../shared/data > held_out.csv
"""

import sys
import zipfile
from pathlib import Path

import pandas as pd

from aestan.data.kinds import term_kinds

WRITTEN_FROM = ("vaers_us_2019_2021.csv.gz", "vaers_nondomestic_2021_10.csv.gz")


def table_terms(path: Path) -> set[str]:
    return set(pd.read_csv(path, usecols=["event"])["event"].dropna().str.lower())


def raw_terms(path: Path, member: str, separator: str, columns: str) -> set[str]:
    with zipfile.ZipFile(path) as archive:
        (name,) = (name for name in archive.namelist() if member in name.upper())
        table = pd.read_csv(archive.open(name), sep=separator, encoding="cp1252", dtype=str, index_col=False)
    return set(table.filter(regex=columns).melt()["value"].dropna().str.lower())


def main(data: Path) -> None:
    terms = set().union(*map(table_terms, (data / "reports").glob("*.csv.gz")))
    terms |= raw_terms(data / "faers/faers_2020q3_first10000.zip", "REAC", "$", "^pt$")
    terms |= raw_terms(data / "vaers/format_2025_order/2025_VAX_SYMPTOMS_only.zip", "SYMPTOMS", ",", r"M\d")
    terms -= set().union(*(table_terms(data / "reports" / name) for name in WRITTEN_FROM))
    term_kinds(sorted(terms)).sort_values(kind="stable").to_csv(sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
