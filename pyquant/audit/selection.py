"""Signs that rows were not drawn as the user has said."""

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Array, Floats, Ints, Matrix, Table
from pyquant.audit.draw import Draw
from pyquant.audit.evidence import Evidence, Features
from pyquant.data.checks import listing
from pyquant.data.tables import take_rows
from pyquant.design.lazy import weighted_sums
from pyquant.design.target import Target
from pyquant.errors import AssumptionWarning, DataWarning, warn
from pyquant.wording import option

LEVEL = 1e-4  # a bound on the chance of refusing a random draw, which is in fact far lower


def odd_term(terms: Matrix, known: Array, cells: Ints, counts: Floats) -> int | None:
    """A term whose mean in the `known` rows is not that of a random draw from each cell, if any.

    It uses Bennett's inequality, since the count of a rare answer is far from normal.
    """
    n_cells = int(cells.max()) + 1
    sizes = np.bincount(cells, counts, n_cells)
    rates = np.bincount(cells, counts * known, n_cells) / np.maximum(sizes, 1)
    if not (stakes := rates * (1 - rates)).any():
        return None
    gaps = terms.T @ (counts * (known - rates[cells]))
    sums = weighted_sums(terms, cells, counts, n_cells)
    variances = (terms * terms).T @ (counts * stakes[cells])
    variances -= (sums * sums).T @ (stakes / np.maximum(sizes, 1))
    ends = [terms.max(axis=0), terms.min(axis=0)]
    highest, lowest = (own.toarray().ravel() if sparse.issparse(own) else own for own in ends)
    varied = variances > 1e-9
    if not varied.any():
        return None
    means = np.asarray(sums.sum(axis=0)).ravel() / sizes.sum()
    reach = np.maximum(highest - means, means - lowest)[varied]
    excess = reach * abs(gaps[varied]) / variances[varied]
    exponents = variances[varied] / reach**2 * ((1 + excess) * np.log1p(excess) - excess)
    if exponents.max() <= np.log(2 * varied.sum() / LEVEL):
        return None
    return int(np.flatnonzero(varied)[exponents.argmax()])


def check_draw(X: Table, evidence: Evidence, excerpt: Ints, target: Target, draw: Draw) -> None:
    """Compare the labelled rows with others that should have had the same chance."""
    if not draw.equal:
        return
    rows = np.union1d(excerpt, draw.rows)
    known = np.isin(rows, draw.rows)
    counts = np.where(
        known, draw.counts[rows], np.bincount(rows.searchsorted(excerpt), None, len(rows))
    )
    cells = (target.codes if draw.strata is None else draw.strata)[rows]
    weights = np.log((target.design.weights[rows] + 1e-300) / np.maximum(draw.counts[rows], 1))
    found = ["their weights"] * (odd_term(weights.round(9)[:, None], known, cells, counts) == 0)
    for source, terms in zip(evidence.sources, evidence.terms(take_rows(X, rows)), strict=True):
        if (at := odd_term(terms, known, cells, counts)) is not None:
            own = source.encoder.feature_names_[at] if isinstance(source, Features) else source.name
            found.append(repr(own))
    if found and draw.strata is None:
        raise ValueError(
            f"The rows with a label are no random draw: they differ from the others in "
            f"{found[-1]}, by far more than chance. Say how they were chosen: "
            f"{option('label_strata', 'COLUMN')} if at random within strata, such as a model's "
            f"classes; {option('label_clusters', 'COLUMN')} if in whole clusters; or "
            f"{option('label_probability', 'COLUMN')} if with known chances. Rows that were picked "
            "by judgement stand for no others: give them a chance of 1, and draw a few of the rest."
        )
    if found:
        warn(
            f"Even within strata, the rows with a label differ from the others in {found[-1]}. "
            "Unless they were drawn at random there, the estimate is biased.",
            AssumptionWarning,
        )


def without_audit_columns(excerpt: Table, labelled: Table, others: Array, scores: bool) -> Table:
    """Without what was filled in along with the labels, such as a second opinion.

    That would predict the labelled rows well, and no other. `others` marks those in the excerpt.
    """
    if not isinstance(excerpt, pd.DataFrame):
        return excerpt
    if scores and len(empty := excerpt.columns[excerpt.isna().all()]):
        raise ValueError(
            f"Column {listing(empty)} is empty, or nearly. It needs a model's outputs."
        )
    if others.sum() < 10:
        return excerpt
    filled = labelled.notna().mean()[excerpt.columns]
    rare = (excerpt[others].notna().mean() < 0.1 * filled) & (filled * len(labelled) >= 10)
    if not rare.any():
        return excerpt
    problem = f"Column {listing(excerpt.columns[rare])} is filled in mainly where there is a label"
    if scores:
        raise ValueError(f"{problem}. A model's outputs are needed for the other rows too.")
    warn(f"{problem}, and is left out.", DataWarning)
    return excerpt.loc[:, ~rare]


def is_quota(drawn: pd.Series, among: pd.Series | None) -> bool:
    """Whether each predicted class was drawn equally often, though they are not equally common."""
    counts = drawn.value_counts()
    counts = counts[counts > 0]
    if len(counts) < 2 or counts.nunique() > 1 or counts.iloc[0] < 10:
        return False
    if among is None:
        return True
    shares = among.value_counts(normalize=True).to_numpy()[: len(counts)]
    gaps = shares / shares.sum() - 1 / len(counts)
    return bool(counts.sum() * len(counts) * (gaps @ gaps) > 9 + 2 * len(counts))
