"""The three modules of PHMRC's gold standard."""

import re

import pandas as pd

from pyquant.epi.answers import mostly_numbers
from pyquant.epi.cells import all_named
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
