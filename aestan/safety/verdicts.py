"""One verdict from those of several fits."""

from collections.abc import Mapping

from aestan.engine import Diagnostics


def combine(parts: Mapping[str, Diagnostics]) -> Diagnostics:
    """Return the worst of each check, with every problem under the name of its part."""
    every = list(parts.values())
    sampled = [part for part in every if part.chains] or every
    return Diagnostics(
        sampled[0].method,
        tuple(f"{name}: {problem}" for name, part in parts.items() for problem in part.problems),
        chains=min(part.chains for part in sampled),
        draws=min(part.draws for part in sampled),
        divergences=sum(part.divergences for part in every),
        attempts=max(part.attempts for part in every),
        max_rhat=max((part.max_rhat for part in every if part.max_rhat is not None), default=None),
        min_ess=min((part.min_ess for part in every if part.min_ess is not None), default=None),
        mixed=all(part.mixed for part in every),
        too_many_divergences=any(part.too_many_divergences for part in every),
    )
