"""The sex and age of each death, and the causes that those rule out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.data.checks import check_choice, check_number, listing
from pyquant.data.labels import match_labels
from pyquant.epi.codings import fold

AGE_COLUMNS = ("age", "age_group")
OLDEST = 125
NEONATAL = 28 / 365.25
SEXES = dict.fromkeys(["male", "m", "man", "men"], "male") | dict.fromkeys(
    ["female", "f", "woman", "women"], "female"
)
NOT_STATED = (
    "", ".", "-", "na", "n/a", "nan", "dk", "ref", "don't know", "refused to answer", "unknown",
    "undetermined", "doesn't know", "ambiguous/intersex", "invalid date",
)  # fmt: skip
SEX_FLAGS = {"male": ("male", "sex_m", "i019a"), "female": ("female", "sex_f", "i019b")}
# WHO's age groups: first and last age in years, and the 2012 and 2016 indicators.
AGE_GROUPS = {
    "0 (neonate)": (0, NEONATAL - 1e-6, ("neonate", "i022g")),
    "0 (post-neonatal)": (NEONATAL, 0.999, ("infant", "i022f")),
    "01-04": (1, 4, ("under5", "i022e")),
    "05-14": (5, 14, ("child", "i022d")),
    "15-49": (15, 49, ("adult", "i022c")),
    "50-64": (50, 64, ("midage", "i022b")),
    "65+": (65, OLDEST, ("elder", "i022a")),
}

# A questionnaire's modules, which may be all that is known of an age.
MODULES = {"neonate": "0 (neonate)", "child": "0-11 (child)", "adult": "12+ (adult)"}
AGE_RANGES = {
    MODULES["child"]: (NEONATAL, 11),
    MODULES["adult"]: (12, OLDEST),
    "0": (0, 0.999),
    **{label: (first, last) for label, (first, last, _) in AGE_GROUPS.items()},
}


def read_sex(column: pd.Series) -> pd.Series:
    """As "male", "female" or missing."""
    cells = fold(column)
    if len(odd := cells[~cells.isin([*SEXES, *NOT_STATED])].unique()):
        raise ValueError(f"The sex must be male or female, but {column.name!r} has {listing(odd)}.")
    return cells.map(SEXES).astype(object)


def _are_named(symptoms: pd.DataFrame, names: tuple[str, ...]) -> Array:
    return symptoms.columns.astype(str).str.lower().isin(names)


def are_demographic(symptoms: pd.DataFrame) -> Array:
    """Which columns are WHO's indicators of sex and age."""
    flags = [*SEX_FLAGS.values(), *(names for _, _, names in AGE_GROUPS.values())]
    return _are_named(symptoms, tuple(name for own in flags for name in own))


def _flags(symptoms: pd.DataFrame, names: tuple[str, ...]) -> Array:
    return (symptoms.loc[:, _are_named(symptoms, names)] == 1).any(axis=1).to_numpy(bool)


def sex_from_flags(symptoms: pd.DataFrame) -> pd.Series:
    male, female = (_flags(symptoms, names) for names in SEX_FLAGS.values())
    if "i019c" in symptoms and "i019b" in symptoms and "i019a" not in symptoms:
        # The 2022 indicators have female and intersex only.
        male = ((symptoms["i019b"] == 0) & (symptoms["i019c"] != 1)).to_numpy()
    return pd.Series(np.where(male, "male", "female"), dtype=object).where(male != female)


def with_implied_noes(symptoms: pd.DataFrame) -> pd.DataFrame:
    """WHO 2016 files mark a death's own sex and age group, and often leave the others missing."""
    symptoms = symptoms.copy()
    for flags in (SEX_FLAGS.values(), [names for _, _, names in AGE_GROUPS.values()]):
        names = tuple(name for own in flags for name in own)
        columns, settled = _are_named(symptoms, names), _flags(symptoms, names)
        symptoms.loc[settled, columns] = symptoms.loc[settled, columns].fillna(0)
    return symptoms


def age_limits(deaths: pd.DataFrame) -> tuple[Floats, Floats]:
    """The least and greatest age that each death can have, from `age`, its group or WHO's
    indicators."""
    low, high = np.full(len(deaths), np.inf), np.full(len(deaths), -np.inf)
    for first, last, names in AGE_GROUPS.values():
        flagged = _flags(deaths, names)
        low[flagged], high[flagged] = low[flagged].clip(max=first), high[flagged].clip(min=last)
    low, high = np.where(np.isinf(low), 0, low), np.where(np.isinf(high), OLDEST, high)
    for label, (first, last) in AGE_RANGES.items() if "age_group" in deaths else ():
        rows = deaths["age_group"].isin([label]).to_numpy()
        low[rows], high[rows] = first, last
    if "age" not in deaths:
        return low, high
    age = pd.to_numeric(deaths["age"], errors="coerce").to_numpy(float, na_value=np.nan)
    if (odd := deaths["age"].notna().to_numpy() & ~((age >= 0) & (age <= OLDEST))).any():
        raise ValueError(
            f"age must be in years, but it has {listing(deaths['age'][odd].unique())}."
        )
    age = np.where(age >= 1, np.floor(age), age)
    most = np.where(age == 0, 0.999, age)  # no completed year: any time before the first birthday
    vague = np.isnan(age) | ((age == 0) & (high < 1))
    return np.where(vague, low, age), np.where(vague, high, most)


def age_groups(deaths: pd.DataFrame) -> pd.Series:
    low, high = age_limits(deaths)
    groups = pd.Series(None, range(len(deaths)), dtype=object)
    for label, (first, last) in AGE_RANGES.items():  # the narrowest come last
        groups[(low >= first) & (high <= last)] = label
    return groups


@dataclass(frozen=True, eq=False)
class Possible:
    """Whether each death's sex, and its age, allow each cause: arrays of (deaths, causes)."""

    by_sex: Array
    by_age: Array

    @classmethod
    def of(cls, deaths: pd.DataFrame, causes: Array, restrict: Any, strict: bool = True) -> Self:
        """A death of unknown sex or age can have any cause, as far as that goes.

        With `strict`, a rule that no death has the data for is an error.
        """
        by_sex, by_age = np.ones((2, len(deaths), len(causes)), dtype=bool)
        if restrict is None:
            return cls(by_sex, by_age)
        if not isinstance(restrict, Mapping):
            raise ValueError('restrict must be like {"Maternal": {"sex": "female"}}.')
        sex = read_sex(deaths["sex"]) if "sex" in deaths else sex_from_flags(deaths)
        low, high = age_limits(deaths)
        for k, cause in zip(
            match_labels(list(restrict), causes, "restrict"), restrict, strict=True
        ):
            only, ages = _read_rule(cause, restrict[cause])
            if only is not None:
                _require(sex.notna() | (not strict), cause, "sex")
                by_sex[:, k] = sex.isna() | (sex == only)
            if ages is not None:
                _require((low > 0) | (high < OLDEST) | (not strict), cause, "age")
                by_age[:, k] = (high >= ages[0]) & (low <= ages[1])
        if (stuck := ~(by_sex & by_age).any(axis=1)).any():
            raise ValueError(f"restrict leaves no cause for the death in row {stuck.argmax() + 1}.")
        return cls(by_sex, by_age)

    @property
    def both(self) -> Array:
        return self.by_sex & self.by_age

    def given(self, columns: list[str]) -> Array:
        """As far as these grouping columns settle it."""
        return (self.by_sex | ("sex" not in columns)) & (
            self.by_age | set(AGE_COLUMNS).isdisjoint(columns)
        )


def _require(known: Any, cause: Any, what: str) -> None:
    if not known.any():
        raise ValueError(f"{cause!r} is restricted by {what}, which is known for no death.")


def _read_rule(cause: Any, rule: Any) -> tuple[str | None, tuple[float, float] | None]:
    if not isinstance(rule, Mapping) or not rule or not set(rule) <= {"sex", "age"}:
        raise ValueError(f"The rule for {cause!r} must give a 'sex', an 'age' or both: {rule!r}.")
    sex, ages = rule.get("sex"), rule.get("age")
    if sex is not None:
        sex = SEXES.get(str(sex).casefold(), sex)
        check_choice(f"The sex for {cause!r}", sex, ("male", "female"))
    if ages is None:
        return sex, None
    if np.shape(ages) != (2,):
        raise ValueError(f"The age for {cause!r} must be (first, last) in years, not {ages!r}.")
    first = check_number(f"The first age for {cause!r}", ages[0], 0)
    return sex, (first, check_number(f"The last age for {cause!r}", ages[1], first))
