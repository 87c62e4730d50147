"""Tables of symptom profiles, for King and Lu's regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from pyquant._typing import Floats, Ints, Matrix
from pyquant.design.labelled import Labelled
from pyquant.streaming.sums import check_size


@dataclass(frozen=True, eq=False)
class ProfileTable:
    """The profiles that training rows show on one subset of symptoms, and the rows of each."""

    symptoms: Ints
    keys: Ints
    starts: Ints
    members: Ints

    @classmethod
    def tabulate(cls, answers: Matrix, symptoms: Ints, labels: Ints) -> Self:
        keys = _profile_keys(answers, symptoms)
        members = np.lexsort((labels, keys))
        distinct, starts = np.unique(keys[members], return_index=True)
        return cls(symptoms, distinct, np.append(starts, len(keys)), members)

    def codes(self, answers: Matrix) -> Ints:
        """Each row's profile, or -1 if no training row has it."""
        codes, keys = pd.factorize(_profile_keys(answers, self.symptoms))
        nearest = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[nearest] == keys, nearest, -1)[codes]

    def rates(self, data: Labelled) -> Floats:
        """M, which is P(profile | class), below a row of zeros for the profile -1."""
        k, size = data.n_classes, len(self.starts)
        cells = np.repeat(np.arange(1, size) * k, np.diff(self.starts)) + data.labels[self.members]
        rates = np.bincount(cells, data.within_class_weights[self.members], size * k)
        return np.asarray(rates, dtype=float).reshape(size, k)


def sum_profiles(
    tables: list[ProfileTable],
    data: Labelled,
    answers: Matrix,
    weights: Floats,
    cells: Ints,
    groups: Ints,
) -> tuple[Floats, Floats]:
    """Table after table: each cell's sum of its rows' `rates`, and each group's of its profiles.

    The rows are in the order of their `cells`.
    """
    starts, n_groups = np.append(0, np.bincount(cells).cumsum()), groups.max() + 1
    check_size(len(starts) - 1, len(tables) * data.n_classes)
    check_size(n_groups, sum(len(table.starts) for table in tables))
    crosses, frequencies = [], []
    for table in tables:
        codes, size = table.codes(answers) + 1, len(table.starts)
        by_cell = sparse.csr_array((weights, codes, starts), shape=(len(starts) - 1, size))
        crosses.append(by_cell @ table.rates(data))
        by_group = np.bincount(groups * size + codes, weights, n_groups * size)
        frequencies.append(by_group.reshape(n_groups, size))
    return np.hstack(crosses), np.hstack(frequencies)


def _profile_keys(answers: Matrix, symptoms: Ints) -> Ints:
    """The answers as the digits of a number in base 3, built from four at a time in a byte."""
    if sparse.issparse(answers):
        return answers[:, symptoms] @ 3 ** np.arange(len(symptoms), dtype=np.int64)
    keys = np.zeros(len(answers), dtype=np.int64)
    for first in reversed(range(0, len(symptoms), 4)):
        keys *= 81
        keys += sum(answers[:, j] * 3**n for n, j in enumerate(symptoms[first : first + 4]))
    return keys
