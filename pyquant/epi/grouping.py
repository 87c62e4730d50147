"""The groups in which deaths are reported, and a result for them that respects age and sex."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant._typing import Array, Floats
from pyquant.data.checks import from_polars, listing
from pyquant.data.spelling import as_names
from pyquant.design.base import Design
from pyquant.design.survey_design import design_for
from pyquant.design.target import Target
from pyquant.epi.allocation import add_up, share_out
from pyquant.epi.demography import Possible, read_sex
from pyquant.epi.symptom_tables import as_deaths
from pyquant.errors import AssumptionWarning, DataWarning, warn
from pyquant.limits import MAX_ESTIMATES
from pyquant.results.result import Result

UNKNOWN_GROUP = "unknown"
NOTABLE_CHANGE = 0.05  # of all deaths


@dataclass(frozen=True, eq=False)
class Survey:
    """How the deaths were sampled: the columns that have each role, or a whole design."""

    columns: dict[str, str]
    design: Design | None

    @classmethod
    def of(cls, deaths: Any, design: Any = None, **columns: str | None) -> Self:
        """`deaths` is the user's own table, whose index shows whether the design is its own."""
        if design is not None:
            as_deaths("deaths", deaths)
            design = design_for(from_polars(deaths), design, **columns)
        return cls({role: name for role, name in columns.items() if name is not None}, design)

    def arguments(self, deaths: pd.DataFrame) -> dict[str, Any]:
        """For `quantify`."""
        values = {role: deaths[name] for role, name in self.columns.items()}
        return values if self.design is None else {"design": self.design}

    def domain(self, rows: Array) -> Self:
        return self if self.design is None else replace(self, design=self.design.domain(rows))


@dataclass(frozen=True, eq=False)
class Grouping:
    """Populations get estimates of their own; cells divide them further.

    `design` and `population_columns` are what `quantify` takes for the populations.
    """

    columns: list[str]
    population_columns: pd.DataFrame | None
    design: dict[str, Any]
    populations: Target
    cells: Target

    @classmethod
    def build(cls, deaths: pd.DataFrame, by: Any, within: tuple[str, ...], survey: Survey) -> Self:
        """The columns of `by` that are listed in `within` divide the populations."""
        columns = list(as_names(by or ()))
        keys = pd.DataFrame({name: _with_unknown(deaths[name]) for name in columns})
        outer = keys.drop(columns=list(within), errors="ignore")
        values = survey.arguments(deaths)
        populations, cells = (
            Target.build(deaths, **values, by=None if frame.empty else frame)
            for frame in (outer, keys)
        )
        return cls(columns, None if outer.empty else outer, values, populations, cells)

    def share_out(self, probabilities: Floats, possible: Possible, fractions: Floats) -> Floats:
        fractions = fractions.reshape(self.populations.n_groups, -1)
        return share_out(probabilities, possible.both, self.populations, fractions)

    def needs_sharing(self, possible: Possible) -> bool:
        outer = 0 if self.population_columns is None else self.population_columns.shape[1]
        return len(self.columns) > outer or not possible.both.all()

    def divide(
        self, result: Result, causes: Array, shared: Floats, possible: Possible, gold_sizes: Floats
    ) -> Result:
        """From the populations' `result` and each death's probabilities."""
        if self.cells.n_groups * len(causes) > MAX_ESTIMATES:
            raise ValueError(
                f"{self.cells.n_groups:,} groups × {len(causes):,} causes is past the limit of "
                f"{MAX_ESTIMATES:,} estimates in one result."
            )
        fractions = result.estimates.reshape(-1, len(causes))
        self._report_conflict(shared, fractions, causes)
        allowed = possible.given(self.columns)
        estimates, uncertainty = add_up(
            shared,
            np.array([allowed[rows].any(axis=0) for rows in self.cells.members]),
            self.populations,
            self.cells,
            fractions,
            result.uncertainty,
            gold_sizes,
        )
        notes = list(result.notes)
        if self.cells.n_groups > self.populations.n_groups:
            notes.append(
                "Fractions by sex or age share out those of the whole by each death's "
                "probabilities, so they rely on how sex and age go with each cause in the gold "
                "standard."
            )
        if len(limited := causes[~possible.both.all(axis=0)]):
            notes.append(f"Ruled out for some deaths by sex or age: {listing(limited)}.")
        return replace(
            result,
            index=self.cells.index(causes),
            estimates=estimates,
            uncertainty=uncertainty,
            notes=tuple(notes),
            training_shares=None,
        )

    def _report_conflict(self, shared: Floats, fractions: Floats, causes: Array) -> None:
        target = self.populations
        groups = zip(target.members, target.group_designs, strict=True)
        excess = fractions - [np.average(shared[rows], 0, d.weights) for rows, d in groups]
        sizes = np.array([[design.effective_size] for design in target.group_designs])
        if (beyond := (excess > NOTABLE_CHANGE + 1 / sizes).any(axis=0)).any():
            warn(
                f"The method gave {listing(causes[beyond])} more deaths than sex and age allow. "
                "The excess went to the other causes, and the intervals are approximate.",
                AssumptionWarning,
            )


def _with_unknown(column: pd.Series) -> pd.Series:
    column = read_sex(column).rename("sex") if column.name == "sex" else column
    if not column.isna().any():
        return column
    warn(
        f"{column.isna().sum():,} deaths have no {column.name}, and are reported as "
        f"{UNKNOWN_GROUP!r}.",
        DataWarning,
    )
    column = column.astype("category")
    if UNKNOWN_GROUP not in column.cat.categories:
        column = column.cat.add_categories(UNKNOWN_GROUP)
    return column.fillna(UNKNOWN_GROUP)
