"""Does label shift hold in each group? And do the groups differ by more than their shares?"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from pyquant._typing import Array, Floats, Ints, Matrix, Table
from pyquant.data.checks import generator, listing
from pyquant.data.tables import take_rows
from pyquant.design.base import Design
from pyquant.design.labelled import Labelled
from pyquant.design.lazy import weighted_sums
from pyquant.design.target import Target
from pyquant.engine.fitted import Fitted
from pyquant.errors import AssumptionWarning, warn
from pyquant.groups.matching import SharedGroups, joint_codes
from pyquant.inference.diagnostics import UNTESTED, Diagnostics, Misfit
from pyquant.inference.shift import MAX_ROWS, Columns, ShiftCheck
from pyquant.wording import code

MAX_TESTED = 50  # the largest groups; smaller ones would add only time and multiplicity
FEWEST_ROWS = 10  # in a group of the target, or in a class of a group's labelled rows
FEWEST_DIRECTIONS = 1.5  # a single one can be blind to any shift in the scores


@dataclass(frozen=True, eq=False)
class TestedRows:
    """Up to `MAX_ROWS` rows of the target: their scores, their design and their groups' codes."""

    X: Table
    scores: Matrix
    design: Design
    codes: Ints

    __test__ = False

    @classmethod
    def of(
        cls,
        target: Target,
        X: Table,
        scores: Matrix,
        design: Design,
        by: pd.DataFrame | None = None,
    ) -> Self:
        """`by` has the rows' grouping columns, if they are only some of the target's."""
        codes = target.codes if len(design) == len(target.codes) else np.zeros(len(design), int)
        if by is not None and target.keys is not None:
            levels = [
                joint_codes(by.iloc[:, n], pd.Series(target.keys.get_level_values(n)))
                for n in range(by.shape[1])
            ]
            own, known = (pd.MultiIndex.from_arrays(side) for side in zip(*levels, strict=True))
            codes = known.get_indexer(own)
        rows = np.flatnonzero((design.weights > 0) & (codes >= 0))
        if len(rows) > MAX_ROWS:
            rows = np.sort(generator(0).choice(rows, MAX_ROWS, replace=False))
        return cls(X, scores, design, codes).take(rows)

    def take(self, rows: Array) -> Self:
        X, scores = take_rows(self.X, rows), take_rows(self.scores, rows)
        return type(self)(X, scores, self.design.take(rows), self.codes[rows])

    def columns(self, fitted: Fitted, check: ShiftCheck | None) -> Columns:
        if check is None:
            return []
        return check.columns(self.X, fitted.equation.plain_scores(self.scores))


def blind_values(columns: Columns) -> list[Floats]:
    """Of the features and of the scores: the directions in which all classes have one mean."""
    return [profiles.standardised(values) @ profiles.blind for profiles, values, _ in columns]


def chance_of_misfit(parts: list[tuple[Floats, Floats]], terms: int, design: Design) -> float:
    """The p-value, by Bonferroni over the features and the scores. 0 if nothing can be tested.

    Each part has the rows' blind values, and what of them so many `terms` explain.
    """
    weights, pvalues, directions = design.weights / design.weights.sum(), [], 0.0
    spare = design.effective_size - terms - 1
    for values, explained in parts:
        covariance = ((values - explained).T * weights) @ (values - explained)
        if spare < 1 or terms < 1 or covariance.trace() < 1e-9:
            continue
        df = covariance.trace() ** 2 / (covariance**2).sum()
        statistic = weights @ (explained**2).sum(axis=1) / terms / (covariance.trace() / spare)
        pvalues.append(special.fdtrc(df * terms, df * spare, statistic))
        directions += df
    return min(min(pvalues) * len(pvalues), 1.0) if directions >= FEWEST_DIRECTIONS else 0.0


def compare_groups(columns: Columns, rows: TestedRows, parents: Ints) -> float:
    """The p-value of groups that have one parent differing in their class shares alone."""
    codes = [pd.factorize(own)[0] for own in (rows.codes, parents[rows.codes])]

    def means(values: Floats, own: Ints) -> Floats:
        sums = weighted_sums(values, own, rows.design.weights, own.max() + 1)
        return (sums / np.bincount(own, rows.design.weights)[:, None])[own]

    centred = [values - means(values, codes[1]) for values in blind_values(columns)]
    parts = [(values, means(values, codes[0])) for values in centred]
    return chance_of_misfit(parts, codes[0].max() - codes[1].max(), rows.design)


def diagnose_groups(
    fitted: Fitted,
    rows: TestedRows,
    columns: Columns,
    keys: pd.MultiIndex,
    shared: SharedGroups | None,
) -> Diagnostics | None:
    """Each group against its own labelled rows, or against all of them if it has none.

    A group with too few labelled rows is not tested. Unless some group is tested against its own,
    all the rows together are one more test, which sees what is slight in many small groups.
    """
    counts = np.bincount(rows.codes, minlength=len(keys))
    largest = np.argsort(-counts, kind="stable")[:MAX_TESTED]
    found: dict[int, Diagnostics] = {}
    checks: dict[int, ShiftCheck | None] = {}
    for g in largest[counts[largest] >= FEWEST_ROWS].tolist():
        members = np.flatnonzero(rows.codes == g)
        own = [(profiles, values[members], margin) for profiles, values, margin in columns]
        if shared is not None and (shared.of_rows == (at := shared.of_target[g])).any():
            if at not in checks:
                checks[at] = _own_check(fitted, np.flatnonzero(shared.of_rows == at))
            own = rows.take(members).columns(fitted, checks[at])
        if own:
            found[g] = _test(own, rows.design.take(members), fitted)
    tests = list(found.values())
    if own_checks := [check for check in checks.values() if check]:
        # A saved model has no group's own features, so they are tested all together.
        features = fitted.shift_check.features if fitted.shift_check else None
        untested = features.profiles if features and not own_checks[0].features else None
        columns = [own for own in columns if own[0] is untested]
    if columns:
        tests.append(_test(columns, rows.design, fitted))
    if not tests:
        return None
    count = sum(not np.isnan(test.pvalue) for test in tests)
    worst = min(tests, key=lambda test: (np.nan_to_num(test.pvalue, nan=2), -test.statistic))
    table = pd.DataFrame(
        [UNTESTED] * len(keys), keys if keys.nlevels > 1 else keys.get_level_values(0)
    )
    for g, test in found.items():
        table.iloc[g] = [getattr(test, name) for name in Misfit._fields]
    diagnostics = replace(worst, pvalue=float(np.minimum(worst.pvalue * count, 1)), groups=table)
    if diagnostics.rejected:
        failed = table[table.pvalue <= max(worst.pvalue, 0.01 / count)].sort_values("pvalue").index
        warn(
            "No mixture of the training classes reproduces "
            + (f"group {listing(failed)}" if len(failed) else "the target")
            + ": its rows differ in more than their class shares. A correction that assumes label "
            "shift can then be wrong by more than its intervals show. "
            f"{code('result.diagnostics', 'diagnostics(result)')} has the test of each group, and "
            "the columns that fit worst.",
            AssumptionWarning,
        )
    return diagnostics


def _test(columns: Columns, design: Design, fitted: Fitted) -> Diagnostics:
    fits = [profiles.test(values, design, margin) for profiles, values, margin in columns]
    return Diagnostics.of(fits, fitted.confusable)


def _own_check(fitted: Fitted, rows: Ints) -> ShiftCheck | None:
    validation, training = fitted.validation, fitted.training_rows
    if np.bincount(validation.labels[rows], minlength=validation.n_classes).min() < FEWEST_ROWS:
        return None
    same_rows = training is not None and len(training) == len(validation)
    features: Labelled | None = None
    if training is not None and same_rows and not fitted.separate_validation:
        features = training.take(rows)
    return fitted.learn_shift_check(features, validation.take(rows))
