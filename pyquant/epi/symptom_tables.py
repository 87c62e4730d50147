"""The symptoms that a gold standard and other deaths have in common, as a method's features."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Array
from pyquant.data.checks import from_polars, listing
from pyquant.data.record_columns import without_record_columns
from pyquant.data.spelling import as_names, positions_among
from pyquant.epi.codings import CHOICE, WORD_COUNT, fold
from pyquant.epi.demography import age_limits, are_demographic, read_sex, with_implied_noes
from pyquant.errors import DataWarning, PyquantWarning, hold_warnings, warn

DESCRIPTIVE = ("id", "cause", "site", "sex", "age_group")
LOGGED = "log "  # starts a new name, so that no model takes an amount for its logarithm
SPELT_ANSWERS = frozenset(["y", "yes", "no"])


def as_deaths(name: str, table: Any, needed: Any = ()) -> pd.DataFrame:
    table = from_polars(table)
    if not isinstance(table, pd.DataFrame):
        raise ValueError(
            f"{name} must be a data frame from read_deaths, not {type(table).__name__}."
        )
    if table.empty:
        raise ValueError(f"{name} is empty.")
    if not table.columns.is_unique:
        raise ValueError(f"{name} repeats {listing(table.columns[table.columns.duplicated()])}.")
    for column in needed:
        if column is not None and (not isinstance(column, str) or column not in table):
            raise ValueError(f"{name} has no column {column!r}. It has {listing(table.columns)}.")
    return table.reset_index(drop=True)


def known_causes(gold: pd.DataFrame, cause: str) -> pd.Series:
    if (blank := fold(gold[cause]).isin(["", "na"])).any():
        raise ValueError(
            f"{blank.sum():,} gold-standard deaths have no cause, the first in row "
            f"{blank.argmax() + 1}. Remove them, or give them one such as 'Undetermined'."
        )
    return gold[cause]


def excluded(exclude: Any, gold: pd.DataFrame, deaths: pd.DataFrame) -> list[Any]:
    names = list(as_names(exclude))
    if absent := [name for name in names if name not in gold and name not in deaths]:
        raise ValueError(f"exclude names columns that neither table has: {listing(absent)}.")
    return names


def symptoms_of(deaths: pd.DataFrame, exclude: list[Any]) -> pd.DataFrame:
    """The numeric columns that have a value, with the sex as one more."""
    table = deaths.drop(columns=[*DESCRIPTIVE, *exclude], errors="ignore")
    numbers = table.infer_objects().select_dtypes(["number", "bool"]).astype(float)
    others = table.columns.difference(numbers.columns, sort=False)
    if spelt := [name for name in others if SPELT_ANSWERS & set(fold(table[name]))]:
        raise ValueError(
            f"The answers in {listing(spelt)} are still text. Decode them with read_deaths, or "
            "list the columns in exclude."
        )
    if "age" in table:
        age_limits(table[["age"]])  # refuses what is no age
    if "sex" in deaths and "sex" not in exclude:
        female = read_sex(deaths["sex"]).map({"male": 0.0, "female": 1.0}).rename("sex")
        numbers = pd.concat([numbers, female.astype(float)], axis=1)
    return with_implied_noes(numbers).dropna(axis=1, how="all").rename(columns=str)


def shared_symptoms(
    gold: pd.DataFrame, deaths: pd.DataFrame, exclude: list[Any], cause: str = "cause"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables with the same columns. Amounts, which are very skewed, are on a log scale."""
    exclude = [cause, *exclude]
    known = symptoms_of(gold, exclude)
    # Before logarithms hide a serial number.
    kept = without_record_columns(known, gold.get(cause, pd.Series(0, gold.index)), True).columns
    exclude, known = [*exclude, *known.columns.difference(kept)], known[kept]
    new = known if deaths is gold else symptoms_of(deaths, exclude)
    spelt = positions_among(known.columns, new.columns)
    new = new.rename(
        columns={
            name: known.columns[at]
            for name, at in zip(new.columns, spelt, strict=True)
            if at >= 0 and known.columns[at] not in new
        }
    )
    _report_new_choices(known, new)
    known, new = _with_choices_of(known, new), _with_choices_of(new, known)
    for whose, own, other in (("the gold standard", known, new), ("the other deaths", new, known)):
        if len(alone := _questions(own.columns.difference(other.columns, sort=False)).unique()):
            warn(
                f"Questions with answers only in {whose} are not used ({len(alone):,}): "
                f"{listing(alone)}.",
                DataWarning,
            )
    common = known.columns.intersection(new.columns, sort=False)
    answers = common.difference(["age", "sex"])
    if answers.empty:
        raise ValueError(
            "The tables have no symptom in common. Both must come from the same questionnaire."
        )
    least, most = known[answers].min(), known[answers].max()
    amounts = answers[((most > 1) | answers.str.startswith(WORD_COUNT)) & (least >= 0)]
    yes_or_no = answers[(most == 1) & known[answers].fillna(0).isin([0, 1]).all()]
    yes_or_no = yes_or_no.difference(amounts, sort=False)
    if len(coded := yes_or_no[~new[yes_or_no].fillna(0).isin([0, 1]).all()]):
        raise ValueError(
            f"The gold standard has only 0 and 1 in {listing(coded)}, but the deaths have other "
            "numbers. Make codes missing, or list those columns in exclude."
        )
    if len(negative := amounts[new[amounts].min() < 0]):
        raise ValueError(
            f"The deaths have negative amounts in {listing(negative)}. Are they codes?"
        )

    # Where "no" was never recorded, a method that fills in missing answers would see a constant.
    only_yes = common.isin(yes_or_no[least[yes_or_no] == 1])

    def features(table: pd.DataFrame) -> pd.DataFrame:
        values, logged = table[common].to_numpy(copy=True), common.isin(amounts)
        values[:, logged] = np.log1p(values[:, logged])
        values[:, only_yes] = np.nan_to_num(values[:, only_yes])
        return pd.DataFrame(values, columns=np.where(logged, LOGGED + common, common))

    return features(known), features(new)


def unanswered(gold: pd.DataFrame, deaths: pd.DataFrame, exclude: list[Any]) -> Array:
    """Deaths that answer none of the gold standard's questions but those on sex and age.

    They say next to nothing of their cause, or are of another module, as a neonate among adults.
    """
    answers = symptoms_of(deaths, exclude).drop(columns=["age", "sex"], errors="ignore")
    asked = _questions(gold.dropna(axis=1, how="all").columns.astype(str)).unique()
    shared = np.asarray(positions_among(asked, _questions(answers.columns))) >= 0
    answers = answers.loc[:, shared & ~are_demographic(answers)]
    if not (words := answers.columns.str.startswith(WORD_COUNT)).all():  # all modules have those
        answers = answers.loc[:, ~words]
    blank = answers.isna().all(axis=1).to_numpy()
    return blank & ~blank.all()


@contextmanager
def under_own_names() -> Iterator[list[PyquantWarning]]:
    """Collects warnings. Those and errors name an amount as the user does, without `LOGGED`."""
    held: list[PyquantWarning] = []
    try:
        with hold_warnings() as held:
            yield held
    except ValueError as error:
        error.args = tuple(
            _own_names(text) if isinstance(text, str) else text for text in error.args
        )
        raise
    finally:
        held[:] = in_own_names(held)
        for warning in held:
            warn(str(warning), type(warning))


def in_own_names(warnings: Iterable[PyquantWarning]) -> list[PyquantWarning]:
    """Each once."""
    kinds = {_own_names(str(warning)): type(warning) for warning in warnings}
    return [kind(text) for text, kind in kinds.items()]


def _own_names(message: str) -> str:
    return message.replace(f"'{LOGGED}", "'")


def _questions(columns: pd.Index) -> pd.Index:
    return pd.Index([name.partition(CHOICE)[0] for name in columns], dtype=object)


def _report_new_choices(known: pd.DataFrame, new: pd.DataFrame) -> None:
    unseen = new.columns[new.any()].difference(known.columns, sort=False)
    if len(unseen := unseen[_questions(unseen).isin(_questions(known.columns))]):
        warn(
            f"No gold-standard death has the answers {listing(unseen)}, so they say nothing about "
            "a cause. Are they misspelt?",
            DataWarning,
        )


def _with_choices_of(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """A choice that nobody in `table` made is a "no" from all who answered that question."""
    questions, added = _questions(table.columns), {}
    is_choice = questions != table.columns
    for name in other.columns.difference(table.columns, sort=False):
        if CHOICE not in name:
            continue
        siblings = table.loc[:, is_choice & (questions == name.partition(CHOICE)[0])]
        if siblings.shape[1]:
            added[name] = np.where(siblings.notna().any(axis=1), 0.0, np.nan)
    return pd.concat([table, pd.DataFrame(added, table.index)], axis=1)
