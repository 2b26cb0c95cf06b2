"""Countries as ISO 3166 codes, whether they come as codes or as names."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.tables.text import fold, look_up, recode
from aestan.data.tables.values import MISSING

# Names that ISO 3166 has replaced since legacy AERS began.
_FORMER_NAMES = {
    "bolivia": "BO",
    "cape verde": "CV",
    "cote d'ivoire": "CI",
    "libyan arab jamahiriya": "LY",
    "macau": "MO",
    "macedonia, the former yugoslav republic of": "MK",
    "palestinian territory, occupied": "PS",
    "reunion": "RE",
    "swaziland": "SZ",
    "turkey": "TR",
}
_NOT_GIVEN = {*MISSING, "country not specified"} - {"na"}  # NA is Namibia


@cache
def _codes_by_name() -> dict[str, str]:
    import pycountry

    fields = ("name", "official_name", "common_name", "alpha_3")
    names = {getattr(one, name, one.name): one.alpha_2 for one in pycountry.countries for name in fields}
    return dict(zip(fold(list(names)), names.values(), strict=True)) | _FORMER_NAMES


def country_codes(column: Any) -> Any:
    """Return a column as two-letter codes. A name that ISO 3166 lacks stays as it is."""
    given = pd.Categorical(column)
    codes = [
        None if key in _NOT_GIVEN else key.upper() if len(key) == 2 else _codes_by_name().get(key, name)
        for key, name in zip(fold(given.categories), given.categories, strict=True)
    ]
    positions, levels = pd.factorize(pd.Index(codes, dtype="str"))
    return pd.Categorical.from_codes(recode(given.codes, positions), levels)


def outside_us(countries: Any) -> Any:
    """Mark the codes that are not the United States or one of its territories; missing where blank."""
    abroad = ~countries.categories.isin(["US", "PR", "GU", "VI", "AS", "MP", "UM"])
    return pd.arrays.BooleanArray(look_up(abroad, countries.codes, False), np.asarray(countries.isna()))
