"""How a verbal autopsy format names its questions and spells its answers."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.data.checks import listing

Kind = Literal["yes/no", "number", "choice", "text"]
CHOICE = "="  # joins a question and one of its choices in a column's name
WORD_COUNT = "word_"  # starts the name of a count of a word in PHMRC's narrative


def fold(column: pd.Series) -> pd.Series:
    """Cells as lower-case text, with "" for an empty one."""
    codes, distinct = pd.factorize(column)
    texts = [" ".join(str(value).replace("’", "'").casefold().split()) for value in distinct]
    return pd.Series(np.array([*texts, ""], dtype=object)[codes], dtype=object)


def in_other_units(codes: list[int], units: list[float]) -> tuple[float, ...]:
    """Codes as they look once a form has multiplied them by the length of a unit."""
    return tuple(np.outer(codes, units).ravel().tolist())


@dataclass(frozen=True)
class Coding:
    """A table of yes and no, in which every column is a symptom. Questionnaires refine it.

    Answers are in lower case, and "" is an empty cell. Columns are named without their groups.

    Attributes
    ----------
    roles : dict
        The columns that may hold the "id", "cause", "sex" and "consent".
    ages : dict
        Those of ages, best first, and how many of the unit make a year.
    sexes : dict
        What the codes for the sex stand for.
    """

    yes: tuple[str, ...]
    no: tuple[str, ...]
    missing: tuple[str, ...]
    lower_case: bool = False
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict)
    ages: dict[str, float] = field(default_factory=dict)
    sexes: dict[str, str] = field(default_factory=dict)

    def question(self, column: str) -> str | None:
        """A column's name as a symptom, or None if it is no symptom."""
        return column.lower() if self.lower_case else column

    def answers(self, table: pd.DataFrame) -> pd.DataFrame:
        """The cells of each question, folded."""
        names = {column: name for column in table.columns if (name := self.question(column))}
        if len(twice := (named := pd.Series(names, dtype=object))[named.duplicated(keep=False)]):
            raise ValueError(f"Several columns hold the same question: {listing(twice.index)}.")
        return pd.DataFrame({name: fold(table[column]) for column, name in names.items()})

    def missing_in(self, question: str) -> tuple[str, ...]:
        return self.missing

    def kind(self, question: str, given: pd.Series) -> Kind:
        """`given` are the cells that are not missing."""
        return "yes/no"

    def codes(self, question: str) -> tuple[float, ...]:
        """Numbers that stand for "don't know" or "refused"."""
        return ()

    def chosen(self, question: str, cell: str) -> list[str] | None:
        """The choices in a cell, or None if it cannot be read."""
        return [cell]

    def complete(self, columns: dict[str, Floats], refused: dict[str, Array]) -> None:
        """Change the decoded columns where one depends on another."""

    def modules(self, table: pd.DataFrame) -> pd.Series | None:
        """Whether each death was taken for a "neonate", a "child" or an "adult"."""
        return None
