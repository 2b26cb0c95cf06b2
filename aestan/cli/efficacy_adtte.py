"""The options of ``aestan efficacy --adtte``."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from aestan.cli.options import option


@dataclass(frozen=True)
class AdtteOptions:
    """Fields of `aestan.efficacy.TimeToCaseModel`, which `with_options` adds to a command."""

    param: Annotated[str | None, option("The PARAMCD to analyse, if there are several.", "CODE")] = None
    arm: Annotated[str | None, option("The column of arms. Default: TRTP.", "COLUMN")] = None
    control: Annotated[
        str | None, option("The control arm. Default: the one named Placebo or Control.", "ARM", "--control")
    ] = None
    vaccine: Annotated[
        list[str] | None, option("The vaccine arm, of more than two arms. Repeat it to pool arms.", "ARM")
    ] = None
    population: Annotated[
        str | None, option("Analyse only rows with this flag, such as PPROTFL.", "FLAG")
    ] = None
    strata: Annotated[list[str] | None, option("Give each stratum its own baseline hazard.", "COLUMNS")] = (
        None
    )
    adjust: Annotated[list[str] | None, option("Covariates, such as AGE,SEX.", "COLUMNS")] = None
    from_day: Annotated[float | None, option("The first day on which cases count.", "N")] = None
    waning: Annotated[bool, option("Also estimate efficacy as a function of time.", None, "--waning")] = False
    by: Annotated[
        str | None,
        option("Also estimate efficacy for subgroups, or kinds of case such as variants.", "COLUMN"),
    ] = None
    trust_cnsr: Annotated[
        bool, option("Accept a CNSR that seems coded the other way round.", None, "--trust-cnsr")
    ] = False

    def given(self) -> dict[str, Any]:
        """Return the options that were given."""
        return {
            name: value for name, value in asdict(self).items() if value is not None and value is not False
        }
