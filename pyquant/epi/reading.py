"""Verbal autopsy records, from a file or a frame, in one plain form."""

from typing import Any

import numpy as np
import pandas as pd

from pyquant.data.checks import check_choice, listing
from pyquant.data.spelling import as_names
from pyquant.epi import demography
from pyquant.epi.answers import NUMBER_LIKE, Decoder
from pyquant.epi.cells import all_named, as_text, find, read_cells
from pyquant.epi.codings import WORD_COUNT, Coding, fold
from pyquant.epi.odk import ODK
from pyquant.epi.phmrc import HEALTH_CARE, PHMRC
from pyquant.epi.short_form import SHORT_FORM
from pyquant.errors import DataWarning, warn
from pyquant.wording import option

WHO_2016 = Coding(("y",), ("n",), (".", "-", "", "na"), lower_case=True)
QUESTIONNAIRES = {"odk": ODK, "phmrc": PHMRC, "phmrc-short": SHORT_FORM}
CODINGS = {
    "who2012": Coding(("y",), ("",), (".",)),
    "who2016": WHO_2016,
    "who2022": WHO_2016,
    **QUESTIONNAIRES,
    "binary": Coding(("1", "1.0", "true"), ("0", "0.0", "false"), ("", "na", ".")),
}
# Columns that are found by name, in any case; the first that exists wins. A questionnaire's own
# names come after "id", and often survive a conversion to another coding.
USUAL_NAMES = {
    "id": ("id", "deathid", "newid", "instanceid", "key"),
    "cause": ("cause", "gs_text34"),
    "site": ("site",),
    "sex": ("sex", "id10019", "g1_05"),
    "consent": (),
}
USUAL_AGES = {"age": 1, "age_years": 1, **ODK.ages, "g1_07a": 1}
UNKNOWN_AGES = (888, 998, 999)  # 88 and 99 are real ages in years
NOT_AVAILABLE = ("na", "n/a", "nan", "<na>", ".")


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
    Interviews without consent are left out.

    Parameters
    ----------
    source : path or frame
        The interviews, one for each row.
    coding : "who2012", "who2016", "who2022", "odk", "phmrc", "phmrc-short" or "binary"
        Never guessed, because an empty cell means "no" in "who2012" and "missing" in the others.
        The "who" codings are openVA's indicators; an export of WHO's questionnaire is "odk".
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

    Returns
    -------
    DataFrame

    References
    ----------
    Murray et al. (2011). Population Health Metrics Research Consortium gold standard verbal
    autopsy validation study. Population Health Metrics 9:27.

    Examples
    --------
    >>> import pandas as pd
    >>> import pyquant as pq
    >>> export = pd.DataFrame({"signs-Id10147": ["yes", "dk"], "signs-Id10150": ["severe", ""]})
    >>> pq.epi.read_deaths(export, "odk")
      id  Id10147  Id10150=severe
    0  1      1.0             1.0
    1  2      NaN             NaN
    """
    if coding is None:
        raise ValueError(
            f"Name the coding: one of {listing(CODINGS)}. An empty cell means \"no\" in 'who2012' "
            'and "missing" in the others, so it is never guessed.'
        )
    check_choice("coding", coding, CODINGS)
    check_choice("unknown", unknown, ("error", "missing"))
    check_choice("health_care", health_care, (True, False))
    table, form = read_cells(source, file_options), CODINGS[coding]
    _refuse_other_questionnaire(table, coding)
    named = {"id": id, "cause": cause, "site": site, "sex": sex, "consent": None}
    roles = {role: own for role, name in named.items() if (own := _role(table, form, role, name))}
    kept = [find(table, name) for name in as_names(keep)]
    ages = {find(table, age): 1.0} if age else _age_columns(table, form)
    groups = all_named(table, ("age_group",)) if form is not ODK else []
    marks = {name: file_options[name] for name in ("decimal", "thousands") if name in file_options}
    decoder = Decoder(coding, form, **marks)
    consent = (
        fold(table[roles.pop("consent")]) if "consent" in roles else pd.Series("", table.index)
    )
    refused = consent.str.removesuffix(".0").isin(form.no) & (consent != "")
    table = table.mask(refused, axis=0) if refused.any() else table
    more_missing = fold(pd.Series(as_names(missing), dtype=object))
    _decode(
        table.drop(columns=list({*roles.values(), *kept, *ages, *groups})),
        decoder,
        more_missing,
        health_care,
    )
    symptoms = decoder.finish(unknown == "missing")
    for name in {*ages, *groups, *(own for role, own in roles.items() if role != "id")}:
        absent = [*more_missing, *NOT_AVAILABLE * (name != roles.get("site"))]  # NA is Namibia
        table[name] = table[name].mask(fold(table[name]).isin(absent))

    about = {"id": pd.Series(np.arange(1, len(table) + 1)).astype(str)}
    about |= {role: as_text(table[name]) for role, name in roles.items()}
    if "sex" in roles:
        sexes = about["sex"].str.removesuffix(".0").replace(form.sexes).rename(roles["sex"])
        about["sex"] = demography.read_sex(sexes)
    else:
        about["sex"] = demography.sex_from_flags(symptoms)
    about |= _ages(table, ages, symptoms, decoder)
    if groups:
        about["age_group"] = as_text(table[groups[0]])
    about = {name: column for name, column in about.items() if column.notna().any()}
    for name, column in zip(as_names(keep), kept, strict=True):
        about.setdefault(name, as_text(table[column]))
    if clash := [name for name in about if name in symptoms]:
        raise ValueError(f"The column {listing(clash)} is not the one named for it: rename it.")
    deaths = _with_consent(pd.concat([pd.DataFrame(about), symptoms], axis=1), refused)
    report_ids(deaths, "The records")
    return deaths


def _with_consent(deaths: pd.DataFrame, refused: pd.Series) -> pd.DataFrame:
    if refused.all():
        raise ValueError("No interview has the respondent's consent.")
    if refused.any():
        warn(f"{refused.sum():,} interviews without consent are left out.", DataWarning)
    return deaths[~refused].reset_index(drop=True)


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


def _refuse_other_questionnaire(table: pd.DataFrame, coding: str) -> None:
    own = CODINGS[coding]
    for name, form in QUESTIONNAIRES.items():
        columns = [column for column in table.columns if form.question(column)]
        if name == coding or 4 * len(columns) <= table.shape[1]:
            continue
        spelt = set(fold(table[columns].iloc[:200].melt()["value"]))
        if coding in QUESTIONNAIRES:
            is_other = not any(map(own.question, table.columns))
        else:
            is_other = not spelt & set(own.yes) and bool(spelt & set(form.yes))
        if is_other:
            raise ValueError(
                f"This is not the {coding} coding: it has a questionnaire's own columns and "
                f"answers, such as {columns[0]!r}. Pass {option('coding', name)}."
            )


def _role(table: pd.DataFrame, form: Coding, role: str, name: str | None) -> str | None:
    if name is not None:
        return find(table, name)
    usual = USUAL_NAMES[role]
    own = all_named(table, form.roles.get(role, ()), in_groups=True)
    return next(iter([*all_named(table, usual[:2]), *own, *all_named(table, usual)]), None)


def _age_columns(table: pd.DataFrame, form: Coding) -> dict[str, float]:
    """With how many of each one's unit make a year."""
    return {
        column: per_year
        for name, per_year in (USUAL_AGES | form.ages).items()
        for column in all_named(table, (name,), in_groups=name in form.ages)
    }


def _decode(
    table: pd.DataFrame, decoder: Decoder, more_missing: pd.Series, health_care: bool
) -> None:
    name, coding = decoder.name, decoder.coding
    if "" in coding.no:
        _refuse_two_kinds_of_empty(table)
    answers = coding.answers(table)
    if all(str(question).startswith(WORD_COUNT) for question in answers.columns):
        raise ValueError(f"No column is a question of the {name} coding: {listing(table.columns)}.")
    if not health_care:
        if not (care := answers.columns.str.fullmatch(HEALTH_CARE)).any():
            raise ValueError("health_care=False knows only PHMRC's items, and there are none here.")
        answers = answers.loc[:, ~care]
    for question, cells in answers.items():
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


def _ages(
    table: pd.DataFrame, columns: dict[str, float], symptoms: pd.DataFrame, decoder: Decoder
) -> dict[str, pd.Series]:
    """Completed years, or the fraction of the first year; and the age group."""
    years, labels = pd.Series(np.nan, symptoms.index), None
    for name, per_year in columns.items():
        cells = fold(table[name])
        numbers = pd.Series(decoder.numbers(cells))
        stated = ~cells.isin(demography.NOT_STATED)
        if stated.any() and not cells.str.fullmatch(NUMBER_LIKE).any():  # such as "60+"
            labels = as_text(table[name]).where(stated)
            continue
        if per_year == 1:
            stated &= ~numbers.isin(UNKNOWN_AGES)
        else:
            if decoder.coding in (PHMRC, SHORT_FORM):  # whose months and days stop at 31
                stated &= ~numbers.isin((98, 99, *UNKNOWN_AGES))
            if decoder.coding is PHMRC and per_year == 12:  # 0 months leaves it to the days
                stated &= numbers != 0
            numbers = (numbers + 0.5) / per_year
        if (odd := stated & ~numbers.between(0, demography.OLDEST)).any():
            raise ValueError(
                f"{name!r} has {listing(cells[odd].unique())}, which is no age, first in row "
                f"{odd.argmax() + 1}. Correct it or leave the cell empty."
            )
        years = years.mask(stated & ~(years > 0), numbers)
    years = years.mask(years >= 1, np.floor(years))
    known = pd.concat([symptoms.drop(columns="age", errors="ignore"), years.rename("age")], axis=1)
    if (modules := decoder.coding.modules(table)) is not None:
        known["age_group"] = modules.map(demography.MODULES)
    return {"age": years, "age_group": demography.age_groups(known) if labels is None else labels}
