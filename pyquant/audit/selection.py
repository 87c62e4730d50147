"""Signs that rows were not drawn as the user has said."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from pyquant._typing import Array, Floats, Ints, Matrix, Table
from pyquant.audit.draw import Draw
from pyquant.audit.evidence import Evidence, Features
from pyquant.data.checks import listing
from pyquant.data.tables import take_rows
from pyquant.design.lazy import weighted_sums
from pyquant.design.target import Target
from pyquant.errors import DataWarning, warn
from pyquant.wording import option

FEWEST = 10  # rows from which anything is concluded
LEVEL = 1e-4  # a bound on the chance of refusing a random draw, which is in fact far lower
JUDGEMENT = (
    "Rows that were picked by judgement stand for no others: give them a chance of 1, and draw a "
    "few of the rest."
)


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
    cells = draw.cells[rows]
    weights = np.log((target.design.weights[rows] + 1e-300) / np.maximum(draw.counts[rows], 1))
    found = ["their weights"] * (odd_term(weights.round(9)[:, None], known, cells, counts) == 0)
    some = take_rows(X, rows)
    for source, terms in zip(evidence.sources, evidence.terms(some), strict=True):
        if (at := odd_term(terms, known, cells, counts)) is not None:
            own = source.encoder.feature_names_[at] if isinstance(source, Features) else source.name
            found.append(repr(own))
    for name, said in evidence.predicted(some).items() if draw.strata is None else ():
        drawn, among = (np.bincount(said + 1, own)[1:] for own in (counts * known, counts))
        if chance_of_equal_counts(drawn, among) < LEVEL / 10:
            found.append(f"{name!r}, with exactly {drawn.max():,.0f} of each class")
    if found and draw.strata is None:
        raise ValueError(
            f"The rows with a label are no random draw: they differ from the others in "
            f"{found[-1]}, by far more than chance. Say how they were chosen: "
            f"{option('label_strata', 'COLUMN')} if at random within strata, such as a model's "
            f"classes; {option('label_clusters', 'COLUMN')} if in whole clusters; or "
            f"{option('label_probability', 'COLUMN')} if with known chances. {JUDGEMENT}"
        )
    if found:
        raise ValueError(
            f"The rows with a label are no random draw within the strata: there too they differ "
            f"from the others in {found[-1]}, by far more than chance. If the draw depended on "
            "more than the strata, make one column of all the combinations, and pass that as "
            f"{option('label_strata', 'COLUMN')}. Add {option('label_clusters', 'COLUMN')} if "
            f"whole clusters were drawn, or {option('label_probability', 'COLUMN')} if the chances "
            f"are known. {JUDGEMENT}"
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
    if min(others.sum(), len(labelled)) < FEWEST:
        return excerpt
    for name, column in () if scores else excerpt[others].items():
        value = column.iloc[0]
        if (column == value).fillna(False).all() and not (labelled[name] == value).any():
            raise ValueError(
                f"Column {name!r} is {listing([value])} in just the rows that have no label. If it "
                f"was filled in along with the labels, pass {option('exclude', name)}. If not, the "
                "labelled rows are no random draw, and cannot stand for the others."
            )
    filled = labelled.notna().mean()[excerpt.columns]
    rare = (excerpt[others].notna().mean() < 0.1 * filled) & (filled * len(labelled) >= FEWEST)
    if not rare.any():
        return excerpt
    problem = f"Column {listing(excerpt.columns[rare])} is filled in mainly where there is a label"
    if scores:
        raise ValueError(f"{problem}. A model's outputs are needed for the other rows too.")
    warn(f"{problem}, and is left out.", DataWarning)
    return excerpt.loc[:, ~rare]


def equal_counts(drawn: Array) -> bool:
    """Whether several classes were drawn, and each exactly as often."""
    drawn = drawn[drawn > 0]
    return len(drawn) > 1 and np.ptp(drawn) == 0 and drawn[0] >= FEWEST


def chance_of_equal_counts(drawn: Array, among: Array) -> float:
    """In a random draw from classes with the counts `among`. It is 1 if the counts differ."""
    if not equal_counts(drawn):
        return 1.0
    drawn, among = drawn[drawn > 0], among[drawn > 0]
    ways = special.gammaln(drawn.sum() + 1) - special.gammaln(drawn + 1).sum()
    return float(np.exp(ways + special.xlogy(drawn, among / max(among.sum(), 1)).sum()))


def with_quota(draw: Draw, target: Target, predicted: dict[str, Ints], votes: Floats) -> Draw:
    """A model's classes are taken for strata if the labels hold equally many of each.

    That is right for a quota, and for a random draw that happens to look like one. `votes` is the
    weight that each model gives each class, of shape (groups, models, classes).
    """
    if not draw.equal or draw.strata is not None:
        return draw
    count, _, k = votes.shape
    groups, weights = target.codes[draw.rows], target.design.weights[draw.rows]
    totals = np.bincount(target.codes, target.design.weights)
    for (name, said), own in zip(predicted.items(), votes.swapaxes(0, 1), strict=True):
        cells = groups * (k + 1) + said + 1
        drawn, seen = (
            np.bincount(cells, each, count * (k + 1)).reshape(count, k + 1)
            for each in (draw.counts[draw.rows], weights)
        )
        rest = (np.column_stack([totals - own.sum(axis=1), own]) - seen).clip(0)
        if not all(equal_counts(each[1:]) for each in drawn if each.any()):
            if not equal_counts(drawn.sum(axis=0)[1:]):
                continue
            cells, rest = said + 1, rest.sum(axis=0)
        way = f"in equal numbers from the classes of {name!r}, it seems, and are weighted for that"
        return replace(draw.poststratified(cells, rest.ravel(), weights), description=way)
    return draw
