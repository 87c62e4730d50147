"""Data to try methods on. Nothing is downloaded: scikit-learn and statsmodels ship the real sets.

Each table is a frame whose outcome is the column `label`.
"""

from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats, Seed
from pyquant.data.checks import as_seed, check_count, check_number, from_polars, listing
from pyquant.data.labels import class_vector, encode_labels
from pyquant.data.tables import column_or_values

__all__ = [
    "load_breast_cancer",
    "load_digits",
    "load_election",
    "load_health",
    "load_wine",
    "make_shifted",
    "shifted_split",
]

MAX_CELLS = 500_000_000


def _from_scikit_learn(name: str) -> pd.DataFrame:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    return bunch.data.assign(label=np.asarray(bunch.target_names)[bunch.target])


def load_breast_cancer() -> pd.DataFrame:
    """569 biopsies, benign or malignant, with 30 measurements (Wolberg, Street and Mangasarian).

    Returns
    -------
    DataFrame
        The features, and the class in the column "label".
    """
    return _from_scikit_learn("breast_cancer")


def load_wine() -> pd.DataFrame:
    """178 wines from three cultivators, with 13 measurements (Forina et al.).

    Returns
    -------
    DataFrame
        The features, and the class in the column "label".
    """
    return _from_scikit_learn("wine")


def load_digits() -> pd.DataFrame:
    """1,797 handwritten digits, with 64 pixels each (Alpaydin and Kaynak).

    Returns
    -------
    DataFrame
        The features, and the class in the column "label".
    """
    return _from_scikit_learn("digits")


def load_election() -> pd.DataFrame:
    """944 voters for Clinton or Dole, from the 1996 American National Election Studies.

    Returns
    -------
    DataFrame
        The features, and the class in the column "label".
    """
    from statsmodels.datasets import anes96

    table = anes96.load_pandas().data
    return table.drop(columns=["vote", "popul"]).assign(
        label=np.where(table["vote"] == 1, "Dole", "Clinton")
    )


def load_health() -> pd.DataFrame:
    """20,190 ratings of own health, poor to excellent, from the RAND Health Insurance Experiment.

    The classes are ordered, and the features tell them apart only weakly.

    Returns
    -------
    DataFrame
        The features, and the class in the column "label".
    """
    from statsmodels.datasets import randhie

    table, indicators = randhie.load_pandas().data, ["hlthp", "hlthf", "hlthg"]
    codes = np.select([table[name] == 1 for name in indicators], [0, 1, 2], 3)
    label = pd.Categorical.from_codes(codes, ["poor", "fair", "good", "excellent"], ordered=True)
    return table.drop(columns=indicators).assign(label=label)


def _shares(name: str, values: Any, classes: Array) -> Floats:
    shares = class_vector(name, values, classes, default=0.0)
    if shares.min() < 0 or abs(shares.sum() - 1) > 0.011:
        raise ValueError(f"{name} must be at least 0 and sum to 1, unlike {listing(shares)}.")
    return shares / shares.sum()


def make_shifted(
    shares: Any = (0.1, 0.3, 0.6),
    *,
    train_shares: Any = None,
    n_train: int = 1000,
    n_target: int = 1000,
    separation: float = 2.0,
    n_noise: int = 1,
    conditional_shift: float = 0.0,
    random_state: Seed = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A training table and a target table from normal classes, with labels drawn at random.

    Parameters
    ----------
    shares : sequence, or dict by class
        Of the target's population. Unnamed classes are 0, 1, ...
    train_shares : sequence or dict
        Equal by default.
    n_train, n_target : int
        The rows of each table.
    separation : float
        Class k has unit variance, and this mean on feature k.
    n_noise : int
        Further features that tell nothing.
    conditional_shift : float
        Every target row moves this far along the first feature, which breaks label shift.
    random_state : int, Generator or None
        Seeds the draws.

    Returns
    -------
    tuple of DataFrame
        The training table and the target.
    """
    named = isinstance(shares, dict | pd.Series)
    classes = pd.Index(list(shares.keys())).to_numpy() if named else np.arange(np.size(shares))
    if len(classes) < 2:
        raise ValueError("shares must have a number for each of at least two classes.")
    equal = np.full(len(classes), 1 / len(classes))
    width = len(classes) + check_count("n_noise", n_noise, 0)
    separation = check_number("separation", separation, strict=True)
    rng = np.random.default_rng(as_seed(random_state))

    def table(n_rows: int, probabilities: Floats, offset: float) -> pd.DataFrame:
        labels = rng.choice(len(classes), n_rows, p=probabilities)
        rows = rng.standard_normal((n_rows, width))
        rows[np.arange(n_rows), labels] += separation
        rows[:, 0] += offset
        return pd.DataFrame(rows).add_prefix("x").assign(label=classes[labels])

    n_train = check_count("n_train", n_train, 1, MAX_CELLS // width)
    n_target = check_count("n_target", n_target, 1, MAX_CELLS // width)
    offset = check_number("conditional_shift", conditional_shift, strict=True)
    before = equal if train_shares is None else _shares("train_shares", train_shares, classes)
    after = _shares("shares", shares, classes)
    return table(n_train, before, 0.0), table(n_target, after, offset)


def shifted_split(
    table: Any, shares: Any, *, label: str = "label", test_size: float = 0.5, random_state: Seed = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split a labelled frame into training rows and a target that has these `shares`.

    The fraction `test_size` of each class is set aside, and the target is the largest sample of
    it with those shares, to the nearest row. No row is used twice.

    Parameters
    ----------
    table : DataFrame
        Labelled rows.
    shares : dict or sequence
        The class shares that the target should have.
    label : str
        The column of classes.
    test_size : float
        The fraction of the rows from which the target is drawn.
    random_state : int, Generator or None
        Seeds the random draws.

    Returns
    -------
    tuple of DataFrame
        The training rows and the target.
    """
    table = from_polars(table)
    classes, codes = encode_labels(column_or_values(table, label, "label"), name=label)
    wanted = _shares("shares", shares, classes)
    fraction = check_number("test_size", test_size, 0, 1, strict=True)
    rng, available = np.random.default_rng(as_seed(random_state)), np.bincount(codes)
    aside = np.minimum(np.round(fraction * available), available - 1).astype(int)
    size = (aside[wanted > 0] / wanted[wanted > 0]).min()
    if size == 0:
        scarce = classes[(aside == 0) & (wanted > 0)]
        raise ValueError(f"Class {listing(scarce)} has too few rows to hold any out.")
    train, target = [], []
    for k, count in enumerate(np.round(size * wanted).astype(int)):
        rows = rng.permutation(np.flatnonzero(codes == k))
        train.append(rows[aside[k] :])
        target.append(rows[:count])
    return table.iloc[np.sort(np.concatenate(train))], table.iloc[np.sort(np.concatenate(target))]
