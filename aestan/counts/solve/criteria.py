"""The information criteria of a fit."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Criteria:
    """``unfitted`` counts the coefficients of zero's probability where it sits at 0; gamlss charges for them."""

    n: int
    log_likelihood: float
    estimated: float
    unfitted: int

    @property
    def df_free(self) -> float:
        df = round(self.estimated, 6)
        return int(df) if df.is_integer() else df

    @property
    def df(self) -> float:
        return self.df_free + self.unfitted

    @property
    def aic(self) -> float:
        return 2 * self.df - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.n)) * self.df - 2 * self.log_likelihood

    def columns(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("n", "df", "log_likelihood", "aic", "bic")}
