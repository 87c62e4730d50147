"""Verbal autopsy records, from a file or a frame, in one plain form."""

import os
import re
from typing import Any

import numpy as np
import pandas as pd

from pyquant.data.checks import check_choice, from_polars, listing
from pyquant.data.spelling import as_names
from pyquant.epi import demography
from pyquant.epi.answers import NUMBER_LIKE, Decoder, fold
from pyquant.epi.codings import CODINGS, HEALTH_CARE_QUESTION, WORD_COUNT
from pyquant.errors import DataWarning, warn
from pyquant.io.files import read_table

# Columns that are found by name, in any case and after any ODK group; the first that exists wins.
USUAL_NAMES = {
    "id": ("id", "deathid", "newid", "instanceid", "key"),
    "cause": ("cause", "gs_text34"),
    "site": ("site",),
    "sex": ("sex", "id10019", "g1_05"),
}
AGES_IN_YEARS = (
    "age", "age_years", "ageinyears", "ageinyears2", "age_adult", "age_child_years", "g1_07a",
)  # fmt: skip
INFANT_AGES = {  # and how many of each make a year
    "ageindays": 365.25,
    "age_neonate_days": 365.25,
    "age_child_days": 365.25,
    "age_child_months": 12,
}
UNKNOWN_AGES = (888, 998, 999)  # 88 and 99 are real ages


def read_deaths(
    source: Any,
    coding: str | None = None,
    *,
    id: str | None = None,
    cause: str | None = None,
    site: str | None = None,
    sex: str | None = None,
    age: str | None = None,
    keep: Any = (),
    unknown: str = "error",
    missing: Any = (),
    health_care: bool = True,
    **file_options: Any,
) -> pd.DataFrame:
    """One row for each death: id, cause, site, sex, age and age_group, then the symptoms.

    Symptoms are 1, 0 or NaN, or an amount; a choice such as severity becomes a column for each
    answer. Descriptive columns are text, and are left out where the source has nothing for them.

    Parameters
    ----------
    source : path or frame
    coding : "who2012", "who2016", "who2022", "odk", "phmrc" or "binary"
        Never guessed, because an empty cell means "no" in "who2012" and "missing" in the others.
    id, cause, site, sex, age : str
        The columns that hold these, if they do not have the usual names. `age` is in years.
    keep : column names
        More columns that are no symptoms, such as a region or a weight. They are kept as text.
    unknown : "error" or "missing"
        What an answer outside the coding leads to. "missing" warns.
    missing : value or values
        More answers, ages or sexes that mean missing.
    health_care : bool
        False leaves out PHMRC's health-care-experience items: the known chronic conditions and the
        narrative's words.
    **file_options
        Those of `read_table`, such as `sep`, `encoding` and `sheet`.
    """
    if coding is None:
        raise ValueError(
            f"Name the coding: one of {listing(CODINGS)}. An empty cell means \"no\" in 'who2012' "
            'and "missing" in the others, so it is never guessed.'
        )
    check_choice("coding", coding, CODINGS)
    check_choice("unknown", unknown, ("error", "missing"))
    check_choice("health_care", health_care, (True, False))
    table = _as_cells(source, file_options)
    named = {"id": id, "cause": cause, "site": site, "sex": sex}
    roles = {role: _find(table, name, USUAL_NAMES[role]) for role, name in named.items()}
    kept = [_find(table, name) for name in as_names(keep)]
    ages = [_find(table, age)] if age else _all_named(table, (*AGES_IN_YEARS, *INFANT_AGES))
    groups = _all_named(table, ("age_group",)) if coding != "odk" else []
    questions = table.drop(columns=list({*roles.values(), *kept, *ages, *groups} - {None}))
    marks = {name: file_options[name] for name in ("decimal", "thousands") if name in file_options}
    decoder = Decoder(coding, CODINGS[coding], **marks)
    more_missing = fold(pd.Series(as_names(missing), dtype=object))
    _decode(questions, decoder, more_missing, health_care)
    symptoms = decoder.finish(unknown == "missing")
    for name in filter(None, [*ages, roles["sex"]]):
        table[name] = table[name].mask(fold(table[name]).isin(more_missing))

    about = {role: _as_text(table[name]) for role, name in roles.items() if name is not None}
    about = {"id": pd.Series(np.arange(1, len(table) + 1)).astype(str)} | about
    about["sex"] = (
        demography.read_sex(table[roles["sex"]]) if "sex" in about
        else demography.sex_from_flags(symptoms)
    )  # fmt: skip
    about |= _ages(table[ages], symptoms, decoder)
    if groups:
        about["age_group"] = _as_text(table[groups[0]])
    about = {name: column for name, column in about.items() if column.notna().any()}
    about |= {name: _as_text(table[name]) for name in kept if name and name not in about}
    if clash := [name for name in about if name in symptoms]:
        raise ValueError(f"The column {listing(clash)} is not the one named for it: rename it.")
    deaths = pd.concat([pd.DataFrame(about), symptoms], axis=1)
    report_ids(deaths, "The records")
    return deaths


def report_ids(deaths: pd.DataFrame, whose: str) -> None:
    if "id" not in deaths:
        return
    ids = deaths["id"]
    if len(repeated := ids[ids.duplicated() & ids.notna()].unique()):
        warn(
            f"{whose} have IDs that occur more than once: {listing(repeated)}. Every row is kept, "
            "so remove any death that was entered twice.",
            DataWarning,
        )
    if ids.isna().any():
        warn(f"{whose} have no ID in {ids.isna().sum():,} rows, which are kept.", DataWarning)


def _as_cells(source: Any, file_options: dict[str, Any]) -> pd.DataFrame:
    if isinstance(source, str | os.PathLike):
        table = read_table(source, text=True, **file_options)
    elif not isinstance(table := from_polars(source), pd.DataFrame):
        raise ValueError(f"source must be a path or a data frame, not {type(source).__name__}.")
    elif file_options:
        raise ValueError(f"{listing(file_options)} applies to a file, not to a frame.")
    table = table.rename(columns=lambda name: str(name).strip()).reset_index(drop=True)
    if not table.columns.is_unique:
        raise ValueError(f"Columns repeat: {listing(table.columns[table.columns.duplicated()])}.")
    if table.empty:
        raise ValueError("There are no deaths in the table.")
    return table


def _all_named(table: pd.DataFrame, usual: tuple[str, ...]) -> list[str]:
    leaves = {name: re.split(r"[-:./]", name)[-1].casefold() for name in table.columns}
    return [name for wanted in usual for name, leaf in leaves.items() if leaf == wanted]


def _find(table: pd.DataFrame, name: str | None, usual: tuple[str, ...] = ()) -> str | None:
    if name is None:
        return next(iter(_all_named(table, usual)), None)
    found = [name] if name in table else _all_named(table, (str(name).casefold(),))
    if len(found) != 1:
        raise ValueError(f"There is no single column {name!r} among {listing(table.columns)}.")
    return found[0]


def _as_text(column: pd.Series) -> pd.Series:
    def text(value: Any) -> str | None:
        whole = isinstance(value, float) and value.is_integer()
        return None if pd.isna(value) else str(int(value) if whole else value).strip() or None

    return pd.Series(list(map(text, column)), dtype=object)


def _decode(
    table: pd.DataFrame, decoder: Decoder, more_missing: pd.Series, health_care: bool
) -> None:
    name, coding = decoder.name, decoder.coding
    questions = pd.Series({column: coding.question(column) for column in table}).dropna()
    if questions.empty:
        raise ValueError(f"No column is a question of the {name} coding: {listing(table.columns)}.")
    if name == "phmrc" and questions.str.startswith(WORD_COUNT).all():
        raise ValueError("The phmrc coding reads the adult module, whose questions are a1 to a5.")
    if len(twice := questions[questions.duplicated(keep=False)]):
        raise ValueError(f"Several columns hold the same question: {listing(twice.index)}.")
    if not health_care:
        if not (care := questions.str.fullmatch(HEALTH_CARE_QUESTION)).any():
            raise ValueError("health_care=False knows only PHMRC's items, and there are none here.")
        questions = questions[~care]
    if "" in coding.no:
        _refuse_two_kinds_of_empty(table[questions.index])
    for column, question in questions.items():
        cells = fold(table[column])
        if len(more_missing):
            cells = cells.mask(cells.isin(more_missing), coding.missing[0])
        decoder.decode(question, cells)


def _refuse_two_kinds_of_empty(table: pd.DataFrame) -> None:
    """R reads a column of nothing but empty cells as missing values, so those are no evidence."""
    absent = table.isna()
    if len(holed := table.columns[absent.any() & ~absent.all()]) and table.isin([""]).any(
        axis=None
    ):
        raise ValueError(
            f"The table has empty texts, and also missing values in {listing(holed)}, so it is "
            'unclear which means "no". Write "." for missing, or read the file itself.'
        )


def _ages(columns: pd.DataFrame, symptoms: pd.DataFrame, decoder: Decoder) -> dict[str, pd.Series]:
    """Completed years, or the fraction of the first year; and the age group."""
    years, labels = pd.Series(np.nan, symptoms.index), None
    for name in columns:
        cells = fold(columns[name])
        numbers = pd.Series(decoder.numbers(cells))
        stated = ~cells.isin(demography.NOT_STATED)
        if stated.any() and not cells.str.fullmatch(NUMBER_LIKE).any():  # such as "60+"
            labels = _as_text(columns[name]).where(stated)
            continue
        per_year = INFANT_AGES.get(re.split(r"[-:./]", name)[-1].casefold())
        if per_year is None:
            stated &= ~numbers.isin(UNKNOWN_AGES)
        else:
            numbers = (numbers + 0.5) / per_year
        if (odd := stated & ~numbers.between(0, demography.OLDEST)).any():
            raise ValueError(
                f"{name!r} has {listing(cells[odd].unique())}, which is no age, first in row "
                f"{odd.argmax() + 1}. Correct it or leave the cell empty."
            )
        years = years.mask(stated & ~(years > 0), numbers)
    years = years.mask(years >= 1, np.floor(years))
    flags = pd.concat([symptoms.drop(columns="age", errors="ignore"), years.rename("age")], axis=1)
    return {"age": years, "age_group": demography.age_groups(flags) if labels is None else labels}
