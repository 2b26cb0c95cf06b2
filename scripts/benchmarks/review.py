"""CPU seconds of a case review, beside those of reading its files.

python scripts/benchmarks/review.py ../shared/data/vaers/years_1990_2006 RV Intussusception
"""

import sys
import tempfile
from pathlib import Path

from timing import time_call

import aestan


def main(files: str, target: str, event: str) -> None:
    def timed(step, work):
        run = time_call(work, repeats=3)
        print(f"{step}: {run.cpu:.2f}")
        return run.result

    read, model = aestan.read_vaers, aestan.ReviewModel(target, event, search=event)
    reports = timed("Reading", lambda: read(files))
    timed("Review, without narratives", lambda: aestan.ReviewModel(target, event).fit(reports))
    fit = timed("Review, with a search of narratives", lambda: model.fit(reports, files=files))
    with tempfile.TemporaryDirectory() as folder:
        timed("Page", lambda: fit.report(Path(folder, "report.html")))


if __name__ == "__main__":
    main(*sys.argv[1:])
