"""Run stanc in pedantic mode on every shipped program, and fail on any real warning."""

import re
import subprocess
import sys
import tempfile

from aestan.engine.program import STAN_FOLDER, shipped_programs
from aestan.engine.toolchain import require_toolchain

# stanc says itself that this is a false alarm when a prior's parameters are data, as a user's settings are.
PRIOR_FROM_DATA = "has no priors. This means either no prior is provided, or the prior(s) depend on data"


def warnings(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--warn-pedantic", f"--include-paths={STAN_FOLDER}", f"--o={folder}/model.hpp"]
        command = [require_toolchain().stanc, *options, STAN_FOLDER / f"{name}.stan"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        return [result.stderr]
    messages = (" ".join(message.split()) for message in re.split(r"^(?=Warning)", result.stderr, flags=re.M))
    return [message for message in messages if message and PRIOR_FROM_DATA not in message]


if __name__ == "__main__":
    found = {program.name: warnings(program.name) for program in shipped_programs()}
    for name, messages in found.items():
        print(f"{name}.stan:", *messages or ["clean"], sep="\n  " if messages else " ")
    sys.exit(any(found.values()))
