"""How much more work a second a point does than its reference."""

import numpy as np
import pandas as pd

UNEQUAL = "unequal work"
WORK = ("clock_mhz", "work.instructions", "work.units", "work.score")
# Two runs' own instructions may always differ by the first share, and never by the last. Between
# those, the difference must be less than the gain. A few instructions count for nothing.
ALWAYS, NEVER, FEW = 0.005, 0.05, 200
ADVICE = "Count its work with ff_work(), or name a figure of its own with the score keys."


def rate_ratios(rows: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """The `speedup` of each row over that of `theirs`, and its `basis`, or the `cause` of none."""
    clocks = (rows["clock_mhz"] / theirs["clock_mhz"]).fillna(1)
    by_time = theirs["roi.cycles"] / rows["roi.cycles"] * clocks
    by_units = by_time * rows["work.units"] / theirs["work.units"]
    by_score = rows["work.score"] / theirs["work.score"]
    by_score = by_score.where(rows["work.better"] == "more", 1 / by_score)
    has = {name: rows[name].notna() | theirs[name].notna() for name in WORK}
    basis = np.select([has["work.score"], has["work.units"]], ["score", "units"], "time")
    speedup = by_score.where(basis == "score", by_units.where(basis == "units", by_time))

    own, other = rows["work.instructions"], theirs["work.instructions"]
    gap = ((own - other).abs() - FEW) / np.maximum(own, other)
    is_unequal = (basis == "time") & (gap > (by_time - 1).abs().clip(ALWAYS, NEVER))
    is_uncounted = by_time.notna() & (basis != "time") & ~speedup.between(0, np.inf, "neither")
    counts = [each[is_unequal].map("{:,.0f}".format).astype(str) for each in (own, other)]
    cause = "it ran " + counts[0] + " instructions of its own and its reference " + counts[1]
    cause = (cause + f", so they did not do the same work. {ADVICE}").reindex(rows.index).fillna("")
    cause[is_uncounted] = "it or its reference has no score, or counted no work in its region."
    return pd.DataFrame({"speedup": speedup.where(cause == ""), "basis": basis, "cause": cause})
