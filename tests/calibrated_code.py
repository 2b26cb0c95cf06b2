"""A digest of the code that each scenario of scripts/studies/calibration.py vouches for."""

import ast
import hashlib
from dataclasses import asdict
from pathlib import Path

import aestan.signals
from aestan import MixturePrior
from aestan.signals.mixture.posterior import FAST, default_sampler

_ONE_PRODUCT = [
    *(f"curves/{name}.py" for name in ("conditional", "curves", "likelihood", "regression")),
    *(
        f"mixture/{name}.py"
        for name in ("evidence", "frequency", "grid", "mixture", "posterior", "representatives", "starts")
    ),
]
_DATABASE = ["companions/*.py", "curves/binomial.py", "mixture/database.py", "database.py"]


class _Computation(ast.NodeTransformer):
    """Drops what cannot change a number: docstrings, imports and annotations."""

    def generic_visit(self, node):
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_text or isinstance(node, ast.Import | ast.ImportFrom):
            return None
        for name in ("annotation", "returns"):
            if hasattr(node, name):
                setattr(node, name, None)
        return super().generic_visit(node)


def _described(node):
    """As ast.dump, but the same in every version of Python."""
    if isinstance(node, ast.AST):
        return [
            type(node).__name__,
            *(_described(value) for _, value in ast.iter_fields(node) if value not in (None, [])),
        ]
    return [_described(each) for each in node] if isinstance(node, list) else node


def python_digest(sources):
    trees = [_described(_Computation().visit(ast.parse(source))) for source in sources]
    return hashlib.sha256(repr(trees).encode()).hexdigest()


def stamp(scenario):
    folder = Path(aestan.signals.__file__).parent
    patterns = _ONE_PRODUCT + _DATABASE * (scenario == "database")
    sources = [path.read_text("utf-8") for pattern in patterns for path in sorted(folder.glob(pattern))]
    return {
        "stan_sha256": FAST.digest,
        "python_sha256": python_digest(sources),
        "sampler": asdict(default_sampler(MixturePrior())),
        "prior": asdict(MixturePrior()),
    }
