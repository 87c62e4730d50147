"""The measures by which verbal autopsy methods are compared."""

from typing import Any

import numpy as np
import pandas as pd

from pyquant.data.checks import as_column, check_choice, check_count, listing
from pyquant.data.spelling import spellings
from pyquant.evaluation import metrics

CHANCE_ACCURACY = 0.632  # of random fractions, as the number of causes grows


def csmf_accuracy(true: Any, estimate: Any, *, chance_corrected: bool = False) -> Any:
    """1 − Σ |true − estimate| / (2 (1 − least true fraction)), from 0 to 1.

    Both are fractions: by cause in a series or dict, in one order in arrays, or a row for each
    sample. `estimate` may be a result. The chance-corrected form is
    (accuracy − 0.632)/(1 − 0.632).

    Parameters
    ----------
    true, estimate
        The true and the estimated cause fractions.
    chance_corrected : bool
        Rescale it so that a random guess scores about 0.

    Returns
    -------
    float or array
        1 for a perfect estimate.

    References
    ----------
    Murray, Lozano, Flaxman, Vahdatpour and Lopez (2011). Robust metrics for assessing the
    performance of different verbal autopsy cause assignment methods in validation studies.
    Population Health Metrics 9:28.

    Examples
    --------
    >>> import pyquant as pq
    >>> round(pq.epi.csmf_accuracy([0.5, 0.3, 0.2], [0.4, 0.4, 0.2]), 3)
    0.875
    """
    check_choice("chance_corrected", chance_corrected, (True, False))
    accuracy = 1 - metrics.nae(true, estimate)
    return (accuracy - CHANCE_ACCURACY) / (1 - CHANCE_ACCURACY) if chance_corrected else accuracy


def concordance(true: Any, assigned: Any, *, n_causes: int | None = None) -> pd.Series:
    """Each true cause's chance-corrected concordance, (sensitivity − 1/K)/(1 − 1/K).

    `true` and `assigned` hold a cause for each death, in one order. One that was assigned none is
    wrong. K is `n_causes`, by default the number of true causes. The overall figure is the mean.

    Parameters
    ----------
    true, assigned : sequence
        Each death's true cause, and the one that it was given.
    n_causes : int or None
        K, the length of the list of causes.

    Returns
    -------
    Series
        The concordance of each true cause.

    References
    ----------
    Murray, Lozano, Flaxman, Vahdatpour and Lopez (2011). Robust metrics for assessing the
    performance of different verbal autopsy cause assignment methods in validation studies.
    Population Health Metrics 9:28.
    """
    if isinstance(true, pd.Series) and isinstance(assigned, pd.Series):
        rows, other = true.index, assigned.index
        if set(rows) == set(other) and len(rows) == len(other) and not rows.equals(other):
            raise ValueError(
                "assigned has the index of true in another order. Pass assigned.loc[true.index] "
                "to align it, or assigned.to_numpy() to keep its order."
            )
    true = as_column("true", true).astype(object)
    said = pd.Series(np.asarray(assigned, dtype=object))
    if len(said) != len(true):
        raise ValueError(f"assigned has {len(said):,} values for {len(true):,} deaths.")
    if not said.isin(true).any():
        raise ValueError(f"No assigned cause ({listing(said.unique())}) is among the true ones.")
    if similar := spellings(pd.concat([true, said]).value_counts()):
        raise ValueError(
            f"Some causes differ only in spelling: {listing([*similar.values(), *similar])}."
        )
    least = max(true.nunique(), 2)
    k = least if n_causes is None else check_count("n_causes", n_causes, least)
    return concordance_by_cause(true, said.where(said.notna(), None) == true, k)


def concordance_by_cause(true: pd.Series, is_right: pd.Series, n_causes: int) -> pd.Series:
    sensitivity = is_right.groupby(true.rename("cause")).mean()
    return ((sensitivity - 1 / n_causes) / (1 - 1 / n_causes)).rename("concordance")
