"""Seeded samples that fill the unit cube."""

import numpy as np
from numpy.typing import NDArray

from faultfloor.studies.file import Sample


def unit_sample(sample: Sample) -> NDArray[np.float64]:
    """A row for each point and a column for each key, from 0 up to 1."""
    # These take a second to load, which a grid need not wait for.
    from SALib.sample import sobol
    from scipy.stats import qmc

    keys = list(sample.ranges)
    if sample.method == "saltelli":
        problem = {"num_vars": len(keys), "names": keys, "bounds": [[0, 1]] * len(keys)}
        rows = sobol.sample(problem, sample.points, calc_second_order=False, seed=sample.seed)
        return np.asarray(rows)
    sampler = qmc.Sobol if sample.method == "sobol" else qmc.LatinHypercube
    return np.asarray(sampler(len(keys), rng=sample.seed).random(sample.points))


def scaled(unit: NDArray[np.float64], low: float, high: float) -> list[int] | list[float]:
    """Between whole numbers, each one gets an equal part of the cube, the ends too."""
    if isinstance(low, int) and isinstance(high, int):
        return [low + int(place * (high - low + 1)) for place in unit]
    return [float(low + place * (high - low)) for place in unit]
