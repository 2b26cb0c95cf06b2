"""Default strata, pooled years, extreme covariates and the collapsed database."""

import numpy as np
import pandas as pd
import pytest

from aestan import Cohort, InputError, read_reports
from aestan.data.cohort.scope import describe_scope


def reports_of(groups, **columns):
    """Read (reports, products, event, year) for each group of like reports."""
    rows = [(products, event, year) for size, products, event, year in groups for _ in range(size)]
    return read_reports(
        pd.DataFrame(
            {"report_id": number, "product": product, "event": event, "date": f"{year}-06-01"}
            | {name: values[number % len(values)] for name, values in columns.items()}
            for number, (products, event, year) in enumerate(rows)
            for product in products
        )
    )


ORDINARY = [(10, product, "x", year) for product in "ABC" for year in (2018, 2019, 2020)]


def test_the_default_strata_are_those_that_vary():
    reports = reports_of(ORDINARY, age=[0.2, 0.7, 3], sex=["F"], foreign=[True, False], site=["a", "b"])

    cohort = reports.cohort("A")

    assert cohort.factors == ("age", "year", "foreign")
    assert list(cohort.cells["age"].cat.categories) == ["0 to <0.25", "0.5 to <1", "2-4"]
    assert cohort.settings["period"] == ["2018-06-01", "2020-06-01"]
    assert cohort.settings["companions"]


@pytest.mark.parametrize("adjust", ["none", ["None"], ()])
def test_none_is_the_crude_analysis(adjust):
    cohort = reports_of(ORDINARY, age=[1, 40]).cohort("A", adjust=adjust)

    assert (cohort.factors, cohort.settings["companions"]) == ((), False)


def test_the_paper_has_no_default_strata_and_its_own_bands():
    reports = reports_of(ORDINARY, age=[1, 10, 40])

    assert reports.cohort("A", paper=True).factors == ()
    assert set(reports.cohort("A", adjust="age", paper=True).cells["age"]) == {"0-17", "30-64"}
    with pytest.raises(InputError, match="choose one"):
        reports.cohort("A", paper=True, companions=True)


def test_a_year_that_one_product_fills_is_pooled_and_its_new_terms_are_marked():
    campaign = [(60, "D", "x", 2021), (40, "D", "new", 2021), (10, "A", "x", 2021), (5, "B", "late", 2020)]

    cohort = reports_of(ORDINARY + campaign).cohort("D", adjust="year")

    assert list(cohort.cells["year"].cat.categories) == ["2018", "2019", "2020 to 2021"]
    assert cohort.new_terms == ("new",)
    assert "One product fills 2021" in describe_scope(cohort.settings)


def test_a_product_that_leads_every_year_alike_keeps_its_years():
    groups = [(size, product, "x", year) for size, product in ((85, "A"), (15, "B")) for year in (2019, 2020)]

    assert list(reports_of(groups).cohort("A").cells["year"].cat.categories) == ["2019", "2020"]


def test_the_scope_names_every_filter():
    reports = reports_of(ORDINARY, age=[15, 25, 40], sex=["M", "F"], serious=[True])

    cohort = reports.cohort("A", sex="M", min_age=12, max_age=29, serious=True, start="2019-01-01")

    for phrase in ("2019-06-01 to 2020-06-01", "male", "ages 12 to 29", "serious", "from 2019-01-01", "year"):
        assert phrase in describe_scope(cohort.settings)


def test_a_code_of_999_gets_a_stratum_of_its_own():
    cohort = reports_of(ORDINARY, weight=[*range(60, 88), 999]).cohort(
        "A", adjust="none", continuous="weight"
    )

    coded = cohort.cells[cohort.cells["stratum"] == 1]
    assert coded["reports"].sum() == 3
    assert cohort.cells["weight"].max() < 150
    assert "in all but 3 reports, where it reaches 999" in " ".join(cohort.notes)


def test_the_database_counts_combinations_and_survives_saving():
    groups = [(4, "A", "x", 2020), (3, "AC", "y", 2020), (2, "BC", "x", 2020), (5, "D", "y", 2020)]
    cohort = reports_of(groups).cohort("A", ["B", "D"])

    database = Cohort.from_tables(*cohort.to_tables()).database

    assert database.products == ("A", "B, D", "C")
    assert list(database.product_reports) == [7, 7, 5]
    assert np.array_equal((database.cases @ database.members).toarray(), [[4, 2, 2], [3, 5, 3]])
