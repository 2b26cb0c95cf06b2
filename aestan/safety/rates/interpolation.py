"""A few exposures standing in for many.

The COM-Poisson and the double Poisson sum a series for every distinct exposure. Their log probability of a
count is smooth in log exposure, so a polynomial through a few Chebyshev nodes gives it everywhere. Summed
over patients, that is the likelihood of weighted patients who sit at the nodes.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from aestan.arrays import Floats
from aestan.safety.rates.cells import PatientCells


def at_nodes(cells: PatientCells, nodes: int) -> PatientCells:
    """Return cells with at most ``nodes`` exposures an arm, whose ``patients`` are weights of either sign."""
    if cells.exposure.shape[1] > 1 or cells.covariates.size or np.bincount(cells.arm).max() <= nodes:
        return cells
    cell = cells.cell_of_profile
    arms, exposures, events, patients = [], [], [], []
    for arm in np.unique(cells.arm):
        own = cells.arm[cell] == arm
        places, shares = _shares(np.log(cells.exposure[cell[own], 0]), nodes)
        counts, which = np.unique(cells.events[own, 0], return_inverse=True)
        for place, share in zip(places, shares.T, strict=True):
            arms.append(arm)
            exposures.append(np.exp(place))
            events.append(counts)
            patients.append(np.bincount(which, share * cells.patients[own]))
    return replace(
        cells,
        arm=np.array(arms),
        exposure=np.array(exposures)[:, None],
        covariates=np.zeros((len(arms), 0)),
        first=np.cumsum([0, *map(len, events)]),
        events=np.concatenate(events)[:, None],
        patients=np.concatenate(patients),
    )


def _shares(points: Floats, nodes: int) -> tuple[Floats, Floats]:
    """Return the nodes, and the (point, node) weights that interpolate a function from them."""
    distinct = np.unique(points)
    if len(distinct) <= nodes:
        return distinct, np.equal.outer(points, distinct).astype(float)
    middle, half = (distinct[-1] + distinct[0]) / 2, (distinct[-1] - distinct[0]) / 2
    standard = chebpts1(nodes)
    shares = chebvander((points - middle) / half, nodes - 1) @ np.linalg.inv(chebvander(standard, nodes - 1))
    return middle + half * standard, shares
