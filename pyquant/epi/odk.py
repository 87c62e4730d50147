"""Exports of WHO's 2016 and 2022 questionnaires from ODK, KoboToolbox and their like."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.epi.answers import mostly_numbers
from pyquant.epi.cells import all_named
from pyquant.epi.codings import CHOICE, Coding, Kind, fold, in_other_units

# After its groups, or in brackets at the start of its label.
QUESTION = re.compile(
    r"\(id(10\d{3}\w*)\).*|(?:.*[-:./_])?id(10\d{3}\w*)", re.IGNORECASE | re.DOTALL
)
# Season; injuries, signs and care; the narrative's key words; COVID-19. The rest identifies people,
# or copies a death certificate.
NUMBERS = frozenset([10004, *range(10077, 10460), *range(10477, 10480), *range(10482, 10488)])
TEXTS = frozenset([10434, 10436, 10439, 10440, 10441, 10444])  # facilities, notes and dates
CONFIRMATIONS = ("Id10077_b",)
ONE_CHOICE = re.compile(
    r"Id10(004|077_a|080|081|088|150|151|165|203|263|317|337|339|355|357|360|376|385|41[34]_a|484"
    r"|\d+_units?)"
)
SOUNDS = "stridor grunting wheezing no"
SEVERAL_CHOICES = {
    "Id10173": f"{SOUNDS} yes",
    "Id10173_nc": SOUNDS,
    "Id10199": "upper_abdomen lower_abdomen upper_lower_abdomen upper_right upper_left lower_right "
    "lower_left all_over",
    "Id10235": "face trunk extremities everywhere",
    "Id10260": "right_side left_side lower_part_of_body upper_part_of_body one_leg_only "
    "one_arm_only whole_body other",
    "Id10414": "cigarettes pipe chewing_tobacco local_form_of_tobacco other",
    "Id10431": "bcg dpt_123 hepb hib measles meningitis penta_123 pneumo polio_123 rota no",
    "Id10433": "traditional_healer homeopath religious_leader government_hospital "
    "govment_health_center_or_clinic private_hospital community_based_pract_system "
    "trained_birth_attendant private_physician relative_friend pharmacy",
    "Id10477": "chronic_kidney_disease dialysis fever heart_attack heart_problem jaundice "
    "liver_failure malaria pneumonia renal_kidney_failure suicide none",
    "Id10478": "abdomen cancer dehydration dengue diarrhea fever heart_problem jaundice pneumonia "
    "rash none",
    "Id10479": "asphyxia incubator lung_problem pneumonia preterm_delivery "
    "respiratory_distress none",
}
# The English labels that are not just their choice's name, as `_slug` writes them.
LABELS = {
    "doesn_t_know": "dk",
    "don_t_know": "dk",
    "refused_to_answer": "ref",
    "none_of_the_above": "no",
    "no_vaccines": "no",
    "none_of_the_above_words_were_mentioned": "none",
    "upper_and_lower_abdomen": "upper_lower_abdomen",
    **{f"{a}_{b}_abdomen": f"{a}_{b}" for a in ("upper", "lower") for b in ("right", "left")},
    "all_over_the_abdomen": "all_over",
    "trunk_or_abdomen": "trunk",
    "driver_or_passenger_in_car_or_light_vehicle": "in_car_or_light_vehicle",
    "driver_or_passenger_in_bus_or_heavy_vehicle": "in_bus_or_heavy_vehicle",
    "driver_or_passenger_on_a_motorcycle": "on_a_motorcycle",
    "driver_or_passenger_on_a_pedal_cycle": "on_a_pedal_cycle",
    "government_health_center_or_clinic": "govment_health_center_or_clinic",
    "community_based_practitioner_associated_with_health_system": "community_based_pract_system",
    "relative_friend_outside_household": "relative_friend",
    "dengue_fever": "dengue",
    "diarrhoea": "diarrhea",
    "heart_problems": "heart_problem",
    "jaundice_yellow_skin_or_eyes": "jaundice",
    "clear_normal": "clear",
    "self_the_mother": "self_mother",
    "only_at_night": "nightly",
    "hep_b": "hepb",
    **{f"{name}_1_2_3": f"{name}_123" for name in ("dpt", "penta", "polio")},
    "triplets_or_more": "triplets",
    "less_or_equal_to_7_days": "less",
    "more_than_7_days": "more",
}
NOT_MATERNAL = "Id10310"  # whose yes and no have long labels
# Durations that the form works out from questions with the same number, and from these others.
CALCULATED = {
    "Id10120": ("Id10121", "Id10122"),
    "Id10161": ("Id10162", "Id10163"),
    "Id10197": ("Id10196", "Id10198"),
    "Id10201": ("Id10202",),
    "Id10205": ("Id10206",),
    **{
        f"Id10{number}": ()
        for number in (
            148,
            154,
            167,
            169,
            182,
            209,
            211,
            213,
            216,
            232,
            248,
            250,
            262,
            266,
            274,
            352,
        )
    },
}
LONG_CODES = (888, 999, 8888, 9999)
OWN_CODES = {
    "Id10216_b": (99,),
    "Id10216": (88, 99, 99 * 24),
    "Id10366": (88, 99, 8888, 9999),  # grams
    **dict.fromkeys(["Id10442", "Id10443"], LONG_CODES),  # kilograms
}
CODED_DURATIONS = (*in_other_units([88, 99], [1 / 30, 1 / 24, 1 / 12, 1, 30, 365]), *LONG_CODES)
MODULE_FLAGS = {"isneonatal": "neonate", "ischild": "child", "isadult": "adult"}
TICKED, UNTICKED = ("1", "1.0", "true"), ("0", "0.0", "false", "", "na", "nan", "n/a")


def _slug(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.casefold()))


def _spellings(question: str) -> dict[str, str]:
    """Each choice of a question that takes several, by its name and by its label."""
    names = [*SEVERAL_CHOICES[question].split(), "dk", "ref"]
    return {name: name for name in names} | {k: v for k, v in LABELS.items() if v in names}


class Odk(Coding):
    def question(self, column: str) -> str | None:
        if not (found := QUESTION.fullmatch(column)):
            return None
        name = f"Id{(found[1] or found[2]).lower()}"
        return name if int(name[2:7]) in NUMBERS - TEXTS and name not in CONFIRMATIONS else None

    def answers(self, table: pd.DataFrame) -> pd.DataFrame:
        split: dict[str, dict[str, str]] = defaultdict(dict)
        for column in table.columns:
            if found := self._split_choice(column):
                split[found[0]][column] = found[1]
        answers = super().answers(table.drop(columns=[c for own in split.values() for c in own]))
        joined = {q: _joined(table, own) for q, own in split.items() if q not in answers}
        if NOT_MATERNAL in answers:
            cells = answers[NOT_MATERNAL].str.replace(r"^i confirm.*", "yes", regex=True)
            answers[NOT_MATERNAL] = cells.str.replace(r" \(.*", "", regex=True)
        return pd.concat([answers, pd.DataFrame(joined)], axis=1)

    def _split_choice(self, column: str) -> tuple[str, str] | None:
        """The question and the choice of a column such as "Id10235/face"."""
        for mark in reversed(list(re.finditer(r"[-:./_]", column))):
            question, choice = self.question(column[: mark.start()]), _slug(column[mark.end() :])
            if question is not None and question in SEVERAL_CHOICES:
                # A site's own choice must be set off clearly, or it could be another question.
                is_local = mark[0] == "/" and column[0] != "(" and not self.question(column)
                if choice in _spellings(question) or is_local:
                    return question, choice
        return None

    def kind(self, question: str, given: pd.Series) -> Kind:
        is_yes_or_no = given.isin(["yes", "no"])
        if question in SEVERAL_CHOICES or ONE_CHOICE.fullmatch(question):
            # Id10376 and Id10414 are choices in one year's form, and yes or no in the other's.
            has_no = "no" in SEVERAL_CHOICES.get(question, "").split()
            return "yes/no" if is_yes_or_no.all() and not has_no else "choice"
        if is_yes_or_no.any():
            return "yes/no"
        return "number" if mostly_numbers(given) else "text"

    def codes(self, question: str) -> tuple[float, ...]:
        usual = CODED_DURATIONS if question in CALCULATED else (88, 99, *LONG_CODES)
        return OWN_CODES.get(question, usual)

    def chosen(self, question: str, cell: str) -> list[str] | None:
        if question not in SEVERAL_CHOICES:
            return [LABELS.get(_slug(cell), _slug(cell))]
        # Spaces part the choices, and also the words of a label.
        known, words, found = _spellings(question), list(map(_slug, cell.split())), []
        has_labels = False
        while words:
            lengths = range(len(words), 0, -1)
            length = next((n for n in lengths if "_".join(words[:n]) in known), 1)
            name = "_".join(words[:length])
            found.append(known.get(name, name))
            words, has_labels = words[length:], has_labels or length > 1
        local = [name for name in found if name not in known]
        return None if local and (has_labels or len(local) > 1) else found

    def complete(self, columns: dict[str, Floats], refused: dict[str, Array]) -> None:
        for part, rows in refused.items():
            for whole, others in CALCULATED.items():
                if whole in columns and part[:7] in (whole, *others):
                    columns[whole][rows] = np.nan
        for question, listed in SEVERAL_CHOICES.items():
            if "no" in (choices := listed.split()):
                _part_yes_from_choices(columns, question, choices)

    def modules(self, table: pd.DataFrame) -> pd.Series | None:
        modules = pd.Series(None, table.index, dtype=object)
        for column in all_named(table, ("age_group",), in_groups=True):
            modules = fold(table[column])
        for flag, module in MODULE_FLAGS.items():
            for column in all_named(table, (flag,), in_groups=True):
                modules = modules.mask(fold(table[column]).isin(TICKED), module)
        return modules


def _joined(table: pd.DataFrame, choices: dict[str, str]) -> pd.Series:
    """Columns of ticks as one of choices. With no tick, the question was not asked."""
    cells = pd.Series("", table.index, dtype=object)
    for column, choice in choices.items():
        ticks = fold(table[column])
        if len(odd := ticks[~ticks.isin([*TICKED, *UNTICKED])]):
            raise ValueError(f"{column!r} is one choice, so it holds 1 or 0, not {odd.iloc[0]!r}.")
        cells = cells.mask(ticks.isin(TICKED), cells + f" {choice}")
    return cells.str.strip()


def _part_yes_from_choices(columns: dict[str, Floats], question: str, choices: list[str]) -> None:
    """The question's own column says whether there was any. A bare "yes" leaves open which."""
    prefix = question + CHOICE
    if not (own := [name for name in columns if name.startswith(prefix)]):
        return
    unticked = 0 * columns[own[0]]
    no, yes = (columns.pop(prefix + answer, unticked) for answer in ("no", "yes"))
    columns[question] = 1 - no
    for name in dict.fromkeys([*(prefix + choice for choice in choices), *own]):
        if name.removeprefix(prefix) not in ("no", "yes"):
            columns[name] = np.where(yes == 1, np.nan, columns.get(name, unticked))


ODK = Odk(
    ("yes",),
    ("no",),
    ("dk", "ref", "", "na", "nan", "n/a", "doesn't know", "don't know", "refused to answer"),
    roles={"id": ("instanceid", "_uuid"), "sex": ("id10019",), "consent": ("id10013",)},
    ages={
        **dict.fromkeys(["ageinyears", "ageinyears2", "age_adult", "age_child_years"], 1),
        "age_neonate_hours": 365.25 * 24,
        **dict.fromkeys(["ageindays", "age_neonate_days", "age_child_days"], 365.25),
        "age_child_months": 12,
    },
)
