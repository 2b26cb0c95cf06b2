"""Store coxph's and gsDesign's answers in tests/fixtures/from_r, so that the tests need no R.

python scripts/benchmarks/efficacy_references.py    (needs Rscript with survival, gsDesign and jsonlite)
"""

import json
import runpy
import subprocess
import tempfile
from pathlib import Path
from typing import Any

TRIALS = runpy.run_path(str(Path(__file__).resolve().parents[2] / "tests" / "efficacy" / "trials.py"))
COX_CASES, DESIGNS, STORE, field_trial = (
    TRIALS[name] for name in ("COX_CASES", "DESIGNS", "STORE", "field_trial")
)

COX = """
rows <- subset(read.csv("{file}"), AVAL >= {from_day})
rows$vaccinated <- as.numeric(rows$TRTP == "Vaccine")
fit <- coxph(Surv(AVAL, {event}) ~ {terms}, rows)
answers$coxph[["{name}"]] <- list(log_ratio = I(unname(coef(fit))), se = I(unname(sqrt(diag(vcov(fit))))))
"""
SPENDING = """
planned <- gsSurv(k = length({looks}), test.type = 4, alpha = 0.025, beta = 0.1, sfu = {function},
    timing = {looks} / max({looks}), sfl = sfHSD, sflpar = -12, hr = 0.3, hr0 = {null_ratio}, ratio = {ratio})
# Spending time is a look's share of the planned count.
planned$n.I <- {looks}; planned$maxn.IPlan <- max({looks})
exact <- toBinomialExact(planned, observedEvents = {looks})
share <- {ratio} * {null_ratio} / (1 + {ratio} * {null_ratio})
spent <- gsBinomialExact(k = exact$k, theta = share, n.I = {looks}, a = exact$lower$bound, b = {looks} + 1)
answers$gsDesign[["{name}"]] <- list(success_max = exact$lower$bound, alpha_spent = cumsum(spent$lower$prob))
"""


def cox_script(folder: Path, name: str, table: Any, options: dict[str, Any], event: str = "CNSR == 0") -> str:
    table.to_csv(file := folder / f"{name}.csv", index=False)
    strata = [f"strata({', '.join(options['strata'])})"] if "strata" in options else []
    terms = " + ".join([options.get("arm", "vaccinated"), *options.get("adjust", []), *strata])
    return COX.format(file=file, from_day=options.get("from_day", 0), terms=terms, name=name, event=event)


def main(folder: Path) -> None:
    script = ["library(survival); library(gsDesign); answers <- list()"]
    script += [cox_script(folder, name, trial(), options) for name, (trial, options) in COX_CASES.items()]
    script.append(cox_script(folder, "by-sex", field_trial(), {"arm": "vaccinated:SEX", "strata": ["SEX"]}))
    for kind in ("Alpha", "Delta"):
        script.append(cox_script(folder, kind, field_trial(), {}, f'VARIANT == "{kind}"'))
    for spending, function in (("obrien-fleming", "sfLDOF"), ("pocock", "sfLDPocock")):
        for number, (looks, ratio, null_ve) in enumerate(DESIGNS):
            settings = {"looks": f"c{tuple(looks)}", "ratio": ratio, "null_ratio": 1 - null_ve}
            script.append(SPENDING.format(name=f"{spending}-{number}", function=function, **settings))
    script.append(
        'answers$versions <- sapply(c("survival", "gsDesign"), function(p) format(packageVersion(p)))'
    )
    script.append("cat(jsonlite::toJSON(answers, digits = 10))")
    (folder / "script.R").write_text("\n".join(script))
    answers = json.loads(subprocess.check_output(["Rscript", folder / "script.R"]))
    STORE.write_text(json.dumps(answers, separators=(",", ":")).replace("},", "},\n") + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
