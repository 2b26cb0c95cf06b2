"""Store R's answers in tests/fixtures/from_r, so that the tests need no R.

python scripts/benchmarks/r_references.py    (needs ../shared, and Rscript with rjags on PATH)
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from safety import run_jags

from aestan.engine import effective_size

ROOT = Path(__file__).resolve().parents[2]
STORE = ROOT / "tests" / "fixtures" / "from_r"
FORMULAS = """
    a*b*x; (a + b + x)^2; (a + b + k)^3 - a:b:k; a/b/x; (a + b)/x; a/(b + x); a*b - a; a:b; a:b:x; x:z + a
    0 + a*b; 0 + x + a:x; 0 + a:b; x - 1 + a + b; a + a:b + b:x; a - 0; (1 + a)*x; a + b - b; a*factor(k)
    poly(x, 3)*b; scale(x):a; log(z)*sqrt(x); I(x > 5)*a; factor(x > 5)/z; I(-x^2); I(2^-z)
    I(!x > 5 & z < 3 | k == 1); I(a != "p"); pmax(x, z) + offset(z)
"""


def store_designs(n=120):
    """Save simulated rows, and their model.matrix under each formula."""
    random = np.random.default_rng(0)
    levels = {
        "a": list("pqr"),
        "b": list("uv"),
        "k": [1, 2, 3],
        "x": np.linspace(2, 8),
        "z": np.linspace(1, 5),
    }
    rows = np.rec.fromarrays([random.choice(values, n) for values in levels.values()], names=list(levels))
    formulas = [text.strip() for line in FORMULAS.strip().splitlines() for text in line.split(";")]
    script = """options(digits = 15); rows <- read.csv("rows.csv")
        for (text in readLines("formulas.txt")) cat(model.matrix(as.formula(text), rows), "\\n")"""
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(rows).to_csv(Path(folder) / "rows.csv", index=False)
        (Path(folder) / "formulas.txt").write_text("".join(f"~ {text}\n" for text in formulas))
        lines = subprocess.check_output(["Rscript", "-e", script], cwd=folder).splitlines()
    designs = {f"design{i}": np.array(line.split(), float).reshape(-1, n).T for i, line in enumerate(lines)}
    np.savez_compressed(STORE / "designs.npz", rows=rows, formulas=formulas, **designs)


def store_berry():
    """Save JAGS's posterior means for Berry and Berry's table, with their Monte Carlo errors."""
    table = ROOT.parent / "shared" / "data" / "trial" / "berry_2004.csv"
    effect = np.concatenate([run_jags(table, None, seed)[0] for seed in (1, 2)])
    quantities = {"effect": effect, "excess": 1.0 * (effect > 0), "null": 1.0 * (effect == 0)}
    summaries = {
        name: [draws.mean(axis=(0, 1)), draws.std(axis=(0, 1)) / np.sqrt(effective_size(draws, ranked=False))]
        for name, draws in quantities.items()
    }
    np.savez(STORE / "berry_jags.npz", **summaries)


def store_survfit(n=80):
    """Save survival's curves for tied times that end in censoring (0), the event (1) or a competing one (2)."""
    rng = np.random.default_rng(1)
    data = {
        "days": rng.integers(1, 40, n).tolist(),
        "cause": rng.integers(3, size=n).tolist(),
        "at": [5, 12, 20, 33],
    }
    script = """
        library(survival); d <- jsonlite::fromJSON(file("stdin"))
        curve <- function(status) summary(survfit(Surv(d$days, status) ~ 1, conf.type = "logit"), times = d$at)
        a <- curve(factor(d$cause)); k <- curve(d$cause == 1)
        d$aalen_johansen <- lapply(list(incidence = a$pstate, se = a$std.err, lower = a$lower, upper = a$upper),
                                   function(states) states[, 2])
        d$kaplan_meier <- list(incidence = 1 - k$surv, se = k$std.err, lower = 1 - k$upper, upper = 1 - k$lower)
        cat(jsonlite::toJSON(d, digits = NA))
    """
    answer = subprocess.check_output(["Rscript", "-e", script], input=json.dumps(data), text=True)
    (STORE / "survfit.json").write_text(answer + "\n")


if __name__ == "__main__":
    STORE.mkdir(exist_ok=True)
    store_designs()
    store_berry()
    store_survfit()
