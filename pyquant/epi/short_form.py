"""PHMRC's short form, which SmartVA takes, under the names and conventions of the gold standard."""

import re

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.epi.cells import all_named, leaf
from pyquant.epi.codings import CHOICE, WORD_COUNT, Coding, Kind, fold

SHORT_QUESTION = re.compile(
    r"adult_1_1[a-n]|adult_3_3a|child_5_1[789]|(adult_[2-57]|child_[1-46]|neonate_6)_\d+"
)
SEVERITY = "mild|moderate|severe"
# The gold standard's words for the codes 1, 2 and so on.
CHOICES = {
    question: dict(zip("123456", labels.split("|"), strict=False))
    for question, labels in {
        "adult_2_4": SEVERITY,
        "adult_2_5": "continuous|on and off|only at night",
        "adult_2_9": "face|trunk|extremities|everywhere|other",
        "adult_2_44": "<30 minutes|0.5-24 hours|>24 hr",
        "adult_2_59": "solids|liquids|both",
        "adult_2_63": "upper belly|lower belly",
        "adult_2_66": "rapidly/fast|slow(ly)",
        "adult_2_75": "suddenly|slowly",
        "child_1_4": "during|after",
        "child_1_6": "hospital|other health facility|on route to health facility|home|other",
        "child_1_7": "very small|smaller than usual|about average|larger than usual",
        "child_1_11": "alive|dead",
        "child_1_26": "less than 28 days|28 days to 11 years",
        "child_2_8": "green or brown|clear (normal)|other",
        "child_2_15": "doctor|nurse/midwife|relative|self/mother|traditional birth attendant|other",
        "child_2_17": "vaginal with forceps|vaginal without forceps|vaginal don't know|c-section",
        "child_3_8": "within 5 minutes|within 6-30 min.|more than 30 minutes|never",
        "child_4_4": SEVERITY,
        "child_4_27": "<6 hours|6-23 hours|24 hours or more",
    }.items()
}
CHOICES["adult_2_75"]["0"] = "slowly"  # where it is asked as "Did it start suddenly?"
CHOICES["child_1_26"]["0"] = "stillbirth"
OTHER, NONE_CHOSEN = "11", "none"
# Where several can be chosen, the gold standard has a yes or no for each.
CHECKLISTS = {
    question: {str(code): f"{stem}_{code}" for code in range(1, count + 1)}
    | ({OTHER: f"{stem}_{other}"} if other else {})
    for question, stem, count, other in [
        ("adult_2_87", "a2_87", 7, "10a"),
        ("adult_4_2", "a4_02", 4, "5a"),
        ("adult_5_2", "a5_01", 7, "9a"),
        ("child_1_19", "c1_19", 3, "4a"),
        ("child_2_1", "c2_01", 10, None),
        ("child_3_3", "c3_03", 3, "4a"),
        ("child_4_48", "c4_47", 7, "8a"),
    ]
}
WORDS = {
    "adult_7": "kidney dialysi fever ami heart jaundic liver malaria pneumonia renal suicid",
    "child_6": "abdomen cancer dehydr dengu diarrhea fever heart jaundic pneumonia rash",
    "neonate_6": "asphyxia incub lung pneumonia preterm distress",
}
# All but these go as adult_2_2 does, to a2_02.
NAMES = {
    **{f"adult_1_1{letter}": f"a1_01_{at}" for at, letter in enumerate("abcmefghijkldn", 1)},
    **{
        f"{section}_{at}": WORD_COUNT + word
        for section, words in WORDS.items()
        for at, word in enumerate(words.split(), 1)
    },
    "adult_2_9": "a2_09_1a",
    "adult_2_63": "a2_63_1",
    "adult_5_3": "a5_02",
    "adult_5_4": "a5_03",
    "child_1_6": "c1_06a",
    "child_1_8": "c1_08b",
    "child_2_8": "c2_08a",
    "child_2_15": "c2_15a",
    "child_4_7": "c4_07b",
    "child_4_49": "c4_48",
}
ONLY_HERE = re.compile(r"adult_3_3a|adult_5_1|child_4_47|(adult_7|child_6|neonate_6)_\d+")
# Questions that are put to the same deaths: adults, all under 12, neonates, and older children.
MODULES = (r"adult_.*", r"child_[15]_.*", r"(child_[23]|neonate_6)_.*", r"child_[46]_.*")
MINUTE, HOUR, DAY, WEEK, MONTH, YEAR = 1 / 1440, 1 / 24, 1, 7, 30, 365
# A question asks for the unit, and its parts "a", "b" and "c" for the amount in each of these.
AMOUNTS: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(["adult_2_22", "adult_2_26", "adult_2_58", "adult_2_65"], (DAY, MONTH)),
    **dict.fromkeys(["adult_2_68", "adult_2_73", "child_1_5", "child_1_21"], (DAY, MONTH)),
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
NEVER_ZERO = ("child_1_8",)  # a weight
COMPLICATIONS = "child_2_1"  # has ten choices, so its codes have two digits


class ShortForm(Coding):
    def question(self, column: str) -> str | None:
        name = re.sub(r".*_(?=(adult|child|neonate)_\d)", "", leaf(column))
        return name if name in PARTS or SHORT_QUESTION.fullmatch(name) else None

    def answers(self, table: pd.DataFrame) -> pd.DataFrame:
        """The gold standard has "no" or 0 for a question that an earlier "no" made needless."""
        # pandas writes 1 as 1.0 in a column that has gaps.
        answers = super().answers(table).apply(lambda cells: cells.str.removesuffix(".0"))
        empty = answers.isin(self.missing)
        for module in MODULES:
            questions = [name for name in answers if re.fullmatch(module, name)]
            asked = ~empty[questions].all(axis=1)
            for name in questions:
                whole = PARTS[name][0] if name in PARTS else name
                if name not in CHOICES and whole in answers and whole not in NEVER_ZERO:
                    answers[name] = answers[name].mask(asked & empty[name] & empty[whole], "0")
        return answers

    def missing_in(self, question: str) -> tuple[str, ...]:
        codes = ("88", "99") if question == COMPLICATIONS else ("8", "9")
        return self.missing if question in PARTS else (*self.missing, *codes)

    def kind(self, question: str, given: pd.Series) -> Kind:
        if question in PARTS or question in AMOUNTS:
            return "number"
        return "choice" if question in CHOICES or question in CHECKLISTS else "yes/no"

    def codes(self, question: str) -> tuple[float, ...]:
        return (99, 999, 9999)

    def chosen(self, question: str, cell: str) -> list[str] | None:
        known = CHOICES.get(question) or CHECKLISTS[question] | {"0": NONE_CHOSEN}
        codes = [code for code in cell.split() if code not in self.missing_in(question)]
        return [known[code] for code in codes] if known.keys() >= set(codes) else None

    def complete(self, columns: dict[str, Floats], refused: dict[str, Array]) -> None:
        """Each amount in one unit, with durations in days, and all under the long form's names."""
        units = {whole: columns.pop(whole) for whole in AMOUNTS if whole in columns}
        for part, (whole, unit) in PARTS.items():
            if part in columns:
                amounts = columns.pop(part) * unit
                amounts[np.isnan(units.get(whole, amounts))] = np.nan
                columns[whole] = np.fmax(columns.get(whole, amounts), amounts)
        decoded = dict(columns)
        columns.clear()
        for name, values in decoded.items():
            question, mark, choice = name.partition(CHOICE)
            if question in CHECKLISTS:
                found = dict.fromkeys(CHECKLISTS[question].values(), 0 * values)
                found |= {choice: values} if choice in found else {}
            else:
                found = {_long_name(question) + mark + choice: values}
            for own, answers in found.items():  # the modules share some words
                columns[own] = np.fmax(columns.get(own, answers), answers)

    def modules(self, table: pd.DataFrame) -> pd.Series | None:
        modules = pd.Series(None, table.index, dtype=object)
        for column in all_named(table, ("neonate", "child", "adult")):
            modules = modules.mask(fold(table[column]).isin(["1", "1.0"]), leaf(column))
        return modules


def _long_name(question: str) -> str:
    if question in NAMES or ONLY_HERE.fullmatch(question):
        return NAMES.get(question, question)
    module, section, number = question.split("_")
    return f"{module[0]}{section}_{number:0>2}"


SHORT_FORM = ShortForm(
    ("1",),
    ("0",),
    ("", "na", "nan", "n/a"),
    roles={"id": ("sid", "instanceid"), "sex": ("gen_5_2",), "consent": ("gen_3_1",)},
    ages={"gen_5_4a": 1, "gen_5_4b": 12, "gen_5_4c": 365.25},
    sexes={"1": "male", "2": "female", "3": "", "8": "", "9": ""},
)
