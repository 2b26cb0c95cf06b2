"""Finding CmdStan, compiling, running, judging and storing. Knows no model."""

from aestan.engine.convergence import effective_size, rhat
from aestan.engine.diagnostics import Diagnostics, Watched, diagnose
from aestan.engine.draws import Draws, make_idata
from aestan.engine.export import export
from aestan.engine.job import Job, StanData
from aestan.engine.methods import Optimum, evaluate, generate, optimize
from aestan.engine.program import REFERENCE_FOLDER, Program
from aestan.engine.provenance import provenance, resolve_seed, single_threaded
from aestan.engine.sampler import Sampler
from aestan.engine.sampling import sample, sample_until_converged
from aestan.engine.store import Record

__all__ = [
    "REFERENCE_FOLDER",
    "Diagnostics",
    "Draws",
    "Job",
    "Optimum",
    "Program",
    "Record",
    "Sampler",
    "StanData",
    "Watched",
    "diagnose",
    "effective_size",
    "evaluate",
    "export",
    "generate",
    "make_idata",
    "optimize",
    "provenance",
    "resolve_seed",
    "rhat",
    "sample",
    "sample_until_converged",
    "single_threaded",
]
