"""A questionnaire's cells as numbers: 1 for yes, 0 for no, NaN for missing, or an amount."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.data.checks import listing
from pyquant.epi.codings import CHOICE, Coding
from pyquant.errors import DataWarning, warn

MOST_CHOICES = 25  # a question with more distinct answers is free text
MOST_UNKNOWN = 0.2  # of all cells; past this the coding is wrong, whatever the user allows
LEAST_NOES = 0.01  # for each empty cell; with fewer, the empty cells probably mean "no"
NUMBER_LIKE = re.compile(r"[-+]?[.,]?\d[\d.,' ]*(e[-+]?\d+)?")


def mostly_numbers(cells: pd.Series) -> bool:
    counts = cells.value_counts()
    return bool(2 * counts[counts.index.str.fullmatch(NUMBER_LIKE)].sum() >= len(cells))


@dataclass
class Decoder:
    """Decodes one table, question by question, and keeps what has to be reported."""

    name: str
    coding: Coding
    decimal: str = "."
    thousands: str | None = None
    columns: dict[str, Floats] = field(default_factory=dict)
    unknown: dict[str, pd.Series] = field(default_factory=dict)
    refused: dict[str, Array] = field(default_factory=dict)
    free_text: list[str] = field(default_factory=list)
    n_cells: int = 0
    n_noes: int = 0
    n_empty: int = 0

    def decode(self, question: str, cells: pd.Series) -> None:
        coding = self.coding
        codes, distinct = pd.factorize(cells)
        given = ~distinct.isin(coding.missing_in(question))[codes]
        yes, no = distinct.isin(coding.yes)[codes], distinct.isin(coding.no)[codes]
        self.n_cells += len(cells)
        self.n_noes += int(no.sum())
        self.n_empty += int((distinct == "")[codes].sum())
        values = np.select([yes, no], [1.0, 0.0], np.nan)
        kind = coding.kind(question, cells[given]) if given.any() else "yes/no"
        if kind == "text":
            self.free_text.append(question)
            return
        if kind == "choice":
            self._decode_choices(question, cells, given)
            return
        if kind == "number":
            values = np.where(given, self.numbers(pd.Series(distinct))[codes], np.nan)
            values[np.isinf(values) | (values < 0)] = np.nan
        if (odd := given & np.isnan(values)).any():
            self.unknown[question] = cells[odd]
        # A form that divides a code by a unit rounds the result.
        coded = np.isclose(values[:, None], coding.codes(question), rtol=2e-5, atol=0).any(axis=1)
        if np.any(coded):
            self.refused[question] = np.asarray(coded)
        self.columns[question] = np.where(coded, np.nan, values)

    def numbers(self, cells: pd.Series) -> Floats:
        """NaN for a cell that is no number with the given marks."""
        if self.thousands:
            cells = cells.str.replace(rf"{re.escape(self.thousands)}(?=\d{{3}}\b)", "", regex=True)
        if self.decimal != ".":
            cells = cells.mask(cells.str.contains(".", regex=False)).str.replace(self.decimal, ".")
        return pd.to_numeric(cells, errors="coerce").to_numpy(float)

    def _decode_choices(self, question: str, cells: pd.Series, given: Array) -> None:
        """An indicator for each choice."""
        missing = set(self.coding.missing_in(question))
        read = {cell: self.coding.chosen(question, cell) for cell in cells[given].unique()}
        chosen = {cell: set(own or ()) - missing for cell, own in read.items()}
        if len(choices := sorted(set().union(*chosen.values()))) > MOST_CHOICES:
            self.free_text.append(question)
            return
        if (odd := cells.isin([cell for cell, own in read.items() if own is None])).any():
            self.unknown[question] = cells[odd]
        for choice in choices:
            has = {cell: float(choice in own) for cell, own in chosen.items() if own}
            self.columns[f"{question}{CHOICE}{choice}"] = np.array(cells.map(has), dtype=float)

    def finish(self, allow_unknown: bool) -> pd.DataFrame:
        self._check_meaning_of_empty()
        self._report_unknown(allow_unknown)
        self.coding.complete(self.columns, self.refused)
        if self.refused:
            count = sum(int(rows.sum()) for rows in self.refused.values())
            warn(
                f'{count:,} numbers are codes for "don\'t know" or "refused", and count as '
                f"missing. They are in {listing(self.refused)}.",
                DataWarning,
            )
        if self.free_text:
            warn(f"Questions with free text are left out: {listing(self.free_text)}.", DataWarning)
        return pd.DataFrame(self.columns)

    def _check_meaning_of_empty(self) -> None:
        if "" in self.coding.no:
            spelt = [name for name, cells in self.unknown.items() if cells.isin(["n", "no"]).any()]
            if spelt:
                raise ValueError(
                    f'"No" is spelt out in {listing(spelt)}, so this is not the {self.name} '
                    "coding, where it is an empty cell. Is it 'who2016'?"
                )
        elif type(self.coding) is not Coding:  # a questionnaire skips most of its questions
            return
        elif self.n_noes < LEAST_NOES * self.n_empty and not self._is_mostly_unknown:
            raise ValueError(
                f"{self.n_noes:,} answers are {self.coding.no[0]!r} and {self.n_empty:,} are "
                f"empty, so this is not the {self.name} coding. If an empty cell means no, it is "
                "'who2012'."
            )

    @property
    def _is_mostly_unknown(self) -> bool:
        return sum(map(len, self.unknown.values())) > MOST_UNKNOWN * self.n_cells

    def _report_unknown(self, allowed: bool) -> None:
        if not self.unknown:
            return
        count = sum(map(len, self.unknown.values()))
        question, cells = next(iter(self.unknown.items()))
        found = pd.concat(self.unknown.values()).value_counts().index
        problem = (
            f"{count:,} answers are not in the {self.name} coding: {listing(found)}, in "
            f"{listing(self.unknown)}. The first is in row {cells.index[0] + 1} of {question!r}."
        )
        if self._is_mostly_unknown:
            raise ValueError(f"{problem} Check the coding, and list other columns in keep.")
        if not allowed:
            raise ValueError(
                f"{problem} Correct them, list columns that are no symptoms in keep, list answers "
                "that mean missing in missing, or pass unknown='missing'. For numbers, see "
                "decimal and thousands."
            )
        warn(f"{problem} They count as missing.", DataWarning)
