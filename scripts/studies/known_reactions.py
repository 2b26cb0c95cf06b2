"""The default screen scored against known reactions, beside the stratified IC.

    python scripts/studies/known_reactions.py [--shared ../shared] [--rules]

The labels, in the shared folder's reference/truth, are model-labelled. Only pairs with 3 or more reports are scored,
but "all" counts every flagged pair. --rules also scores other probabilities, which is how the default was chosen.
"""

import argparse
from pathlib import Path

import pandas as pd

import aestan
from aestan.data.sources import read_files

TABLES = {
    "1990-2006": "vaers/years_1990_2006",
    "2007-2014": "reports/vaers_us_2007_2014.csv.gz",
    "2015-2020": "reports/vaers_us_2015_2020.csv.gz",
    "2019-2021": "reports/vaers_us_2019_2021.csv.gz",
}
SHARED = Path(__file__).parents[3] / "shared"


def pooled_reports(shared: Path, table: str) -> aestan.Reports:
    return read_files(shared / "data" / TABLES[table], pool=shared / "reference/truth/outcome_terms.csv")


def labelled(pairs: pd.DataFrame, shared: Path) -> pd.DataFrame:
    """Add a column each for the known, bystander and refuted pairs."""
    truth, causes = (
        pd.read_csv(shared / f"reference/truth/{name}.csv").assign(
            event=lambda rows: "Outcome: " + rows["outcome"]
        )
        for name in ("pairs", "only_causes")
    )
    pairs = pairs.merge(truth[["product", "event", "label"]], "left")
    a_cause = pd.MultiIndex.from_frame(pairs[["product", "event"]]).isin(
        causes.set_index(["product", "event"]).index
    )
    return pairs.assign(
        known=pairs["label"] == "known",
        bystanders=pairs["event"].isin(causes["event"]) & ~a_cause & (pairs["product"] != "UNK"),
        refuted=pairs["label"] == "refuted",
    )


def scores(pairs: pd.DataFrame, rules: bool) -> pd.DataFrame:
    calls = {
        "Pairs": pairs["n"] > 0,
        "Signal": pairs["signal"],
        "Strong": pairs["strong"],
        "IC025 > 0": pairs["flag_ic"],
        "EB05 >= 2": pairs["flag_ebgm"],
    }
    for probability in (0.7, 0.9, 0.95) if rules else ():
        calls[f"Probability {probability}"] = (pairs["prob_signal"] > probability) & (pairs["n"] > 1)
    scored = pairs[["known", "bystanders", "refuted"]].mul(pairs["n"] >= 3, axis=0).assign(all=True)
    return pd.DataFrame({name: scored[called].sum() for name, called in calls.items()}).T


def named_cases(shared: Path) -> pd.DataFrame:
    """Return the pairs on which a careless method goes wrong, from `signals`."""
    years, data = shared / "data" / TABLES["1990-2006"], shared / "data/reports"
    infants, adults = (
        read_files(sorted(years.glob("199[89]*"))),
        read_files(data / "vaers_2005_2018_age2to49.csv.gz"),
    )
    us, flu = read_files(data / "vaers_us_2019_2021.csv.gz"), ["FLU3", "FLU4", "FLUN3", "FLUN4"]
    cohorts = [
        (infants.cohort("IPV", adjust="age,sex"), ["Sudden infant death syndrome", "Intussusception"]),
        (read_files(years).cohort("IPV"), ["Sudden infant death syndrome", "Intussusception"]),
        (adults.cohort("ANTH"), ["Myocarditis", "Vaccinia virus infection"]),
        (adults.cohort("YF"), ["Anaphylactic reaction", "Encephalitis"]),
        (
            us.cohort("COVID19"),
            ["Anaphylactic reaction", "Lymphadenopathy", "Pulmonary embolism", "Myocarditis"],
        ),
        (us.cohort("COVID19", flu), ["Anaphylactic reaction", "Lymphadenopathy"]),
    ]
    shown = ["event", "n_target", "ror", "adjusted_ror", "prob_signal", "signal"]
    return pd.concat(
        aestan.SignalModel()
        .fit(cohort, seed=1)
        .summary()[shown]
        .loc[lambda rows, events=events: rows["event"].isin(events)]
        .assign(**{name: str(cohort.settings[name]) for name in ("target", "comparator", "period")})
        for cohort, events in cohorts
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--rules", action="store_true")
    options = parser.parse_args()
    tables = []
    for name in TABLES:
        fit = aestan.screen(pooled_reports(options.shared, name), seed=1)
        tables.append(scores(labelled(fit.summary(), options.shared), options.rules))
        print(name, fit.diagnostics, tables[-1], sep="\n", flush=True)
    print("All four", sum(tables), sep="\n", flush=True)
    print(named_cases(options.shared).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
