"""Run stanc in pedantic mode on every shipped program, and fail on any real warning."""

import re
import subprocess
import sys
import tempfile

from aestan.engine.program import REFERENCE_FOLDER, STAN_FOLDER, Program, shipped_programs
from aestan.engine.toolchain import require_toolchain

FALSE_ALARMS = (
    # stanc cannot follow a prior whose parameters are data, as a user's settings are.
    r"has no priors\. This means either no prior is provided, or the prior\(s\) depend on data",
    # One prior for each family, and only one family runs.
    r"trial_rates\.stan.*The parameter log_dispersion has 2 priors",
    # The branches are two numerical forms of one smooth function.
    r"control flow statement inside function nbi_log_rising depends on argument sigma",
    # The branch only rejects a step whose normalising sums would fill the memory.
    r"count_regression\.stan.*A control flow statement depends on parameter\(s\): scale_raw, theta, z\.$",
)


def warnings(program: Program) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--warn-pedantic", f"--include-paths={STAN_FOLDER}", f"--o={folder}/model.hpp"]
        command = [require_toolchain().stanc, *options, program.folder / f"{program.name}.stan"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        return [result.stderr]
    messages = (" ".join(message.split()) for message in re.split(r"^(?=Warning)", result.stderr, flags=re.M))
    return [message for message in messages if message and not re.search("|".join(FALSE_ALARMS), message)]


if __name__ == "__main__":
    found = {
        (program.folder / program.name).relative_to(STAN_FOLDER): warnings(program)
        for program in shipped_programs() + shipped_programs(REFERENCE_FOLDER)
    }
    for name, messages in found.items():
        print(f"{name}.stan:", *messages or ["clean"], sep="\n  " if messages else " ")
    sys.exit(any(found.values()))
