"""PHMRC's questionnaires: the gold standard's three modules, and the short form of SmartVA."""

import re

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.epi.answers import mostly_numbers
from pyquant.epi.cells import all_named, leaf
from pyquant.epi.codings import WORD_COUNT, Coding, Kind, fold, in_other_units

# Names that end in "b" are free text, apart from three amounts; "d", "m" and "y" are dates. The
# names of places, and the health records but for weights and HIV, are no symptoms.
QUESTION = re.compile(
    r"(?!c1_23|c2_14)(a[1-5]|c[1-4])_\d[\d_]*a?|c(1_08|3_45|4_07)b|c5_(07_[12]|1[789])|word_.+"
)
HEALTH_CARE = re.compile(
    r"a1_01_\d+|c5_.+|word_.+|(adult_1_1|adult_7_|child_5_|child_6_|neonate_6_).+"
)
GRAMS_AND_AGES = ("c1_08b", "c5_07_1", "c5_07_2", "c1_20", "c1_25")
CODES = (*in_other_units([98, 99], [1 / 1440, 1 / 24, 1, 7, 30, 360, 365]), 998, 999, 9999)


class Phmrc(Coding):
    def question(self, column: str) -> str | None:
        return column.lower() if QUESTION.fullmatch(column.lower()) else None

    def kind(self, question: str, given: pd.Series) -> Kind:
        if given.isin(["yes", "no"]).any():
            return "yes/no"
        return "number" if mostly_numbers(given) else "choice"

    def codes(self, question: str) -> tuple[float, ...]:
        if question.startswith(WORD_COUNT):
            return ()
        return (999, 9999) if question in GRAMS_AND_AGES else CODES

    def modules(self, table: pd.DataFrame) -> pd.Series | None:
        return next((fold(table[name]) for name in all_named(table, ("module",))), None)


PHMRC = Phmrc(
    ("yes",),
    ("no",),
    ("don't know", "refused to answer", "", "na"),
    roles={"id": ("newid",), "cause": ("gs_text34",), "sex": ("g1_05",)},
    ages={"g1_07a": 1, "g1_07b": 12, "g1_07c": 365.25},
)

SHORT_QUESTION = re.compile(
    r"adult_1_1[a-n]|adult_3_3a|child_5_1[789]|(adult_[2-57]|child_[1-46]|neonate_6)_\d+"
)
SHORT_CHOICES = frozenset(
    [
        *(
            f"adult_{own}"
            for own in ["2_4", "2_5", "2_9", "2_44", "2_59", "2_63", "2_66", "2_87", "4_2", "5_2"]
        ),
        *(f"child_1_{number}" for number in (4, 6, 7, 11, 19, 26)),
        *(
            f"child_{own}"
            for own in ["2_1", "2_8", "2_15", "2_17", "3_3", "3_8", "4_4", "4_27", "4_48"]
        ),
    ]
)
MINUTE, HOUR, DAY, WEEK, MONTH, YEAR = 1 / 1440, 1 / 24, 1, 7, 30, 365
# A question asks for the unit, and its parts "a", "b" and "c" for the amount in each of these.
AMOUNTS: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(["adult_2_22", "adult_2_26", "adult_2_58", "adult_2_65"], (DAY, MONTH)),
    **dict.fromkeys(["adult_2_68", "child_1_5", "child_1_21"], (DAY, MONTH)),
    **dict.fromkeys(["child_1_20", "child_1_25"], (DAY, MONTH, YEAR)),
    **dict.fromkeys(["adult_2_15", "child_3_19", "child_3_22", "child_3_30", "child_4_2"], (DAY,)),
    **dict.fromkeys(["child_4_13", "child_4_17", "child_4_19", "child_4_33"], (DAY,)),
    **dict.fromkeys(["adult_3_16", "child_2_10"], (HOUR,)),
    "adult_2_62": (HOUR, DAY, MONTH),
    "adult_2_83": (MINUTE, HOUR),
    "adult_3_8": (WEEK,),
    "adult_3_11": (MONTH,),
    "adult_4_4": (1,),  # cigarettes
    "child_4_7": (1,),  # stools
    "child_1_8": (1, 1000),  # grams
}
PARTS = {
    whole + letter: (whole, unit)
    for whole, units in AMOUNTS.items()
    for letter, unit in zip("abc", units, strict=False)
}
COMPLICATIONS = "child_2_1"  # has ten choices, so its codes have two digits


class ShortForm(Coding):
    def question(self, column: str) -> str | None:
        name = re.sub(r".*_(?=(adult|child|neonate)_\d)", "", leaf(column))
        return name if name in PARTS or SHORT_QUESTION.fullmatch(name) else None

    def answers(self, table: pd.DataFrame) -> pd.DataFrame:
        """pandas writes 1 as 1.0 in a column that has gaps."""
        return super().answers(table).apply(lambda cells: cells.str.removesuffix(".0"))

    def missing_in(self, question: str) -> tuple[str, ...]:
        codes = ("88", "99") if question == COMPLICATIONS else ("8", "9")
        return self.missing if question in PARTS else (*self.missing, *codes)

    def kind(self, question: str, given: pd.Series) -> Kind:
        if question in PARTS or question in AMOUNTS:
            return "number"
        return "choice" if question in SHORT_CHOICES else "yes/no"

    def codes(self, question: str) -> tuple[float, ...]:
        return (99, 999, 9999)

    def chosen(self, question: str, cell: str) -> list[str] | None:
        return cell.split() if cell.replace(" ", "").isdigit() else None

    def complete(self, columns: dict[str, Floats], refused: dict[str, Array]) -> None:
        """Each amount in one unit, under its question's name. Durations are in days."""
        units = {whole: columns.pop(whole) for whole in AMOUNTS if whole in columns}
        for part, (whole, unit) in PARTS.items():
            if part in columns:
                amounts = columns.pop(part) * unit
                amounts[np.isnan(units.get(whole, amounts))] = np.nan
                columns[whole] = np.fmax(columns.get(whole, amounts), amounts)

    def modules(self, table: pd.DataFrame) -> pd.Series | None:
        modules = pd.Series(None, table.index, dtype=object)
        for column in all_named(table, ("neonate", "child", "adult")):
            modules = modules.mask(fold(table[column]).isin(["1", "1.0"]), leaf(column))
        return modules


SHORT_FORM = ShortForm(
    ("1",),
    ("0",),
    ("", "na", "nan", "n/a"),
    roles={"id": ("sid", "instanceid"), "sex": ("gen_5_2",), "consent": ("gen_3_1",)},
    ages={"gen_5_4a": 1, "gen_5_4b": 12, "gen_5_4c": 365.25},
    sexes={"1": "male", "2": "female", "3": "", "8": "", "9": ""},
)
