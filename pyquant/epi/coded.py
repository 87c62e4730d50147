"""The audit route: a drawn part of the deaths themselves has a known cause."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pyquant.audit.build import Setup, build_audit
from pyquant.audit.draw import CHANCE, CHOSEN, chances_of_sheet
from pyquant.audit.estimator import Audit
from pyquant.audit.labels import partial_labels
from pyquant.audit.result import AuditResult
from pyquant.audit.trained import audit_with_model
from pyquant.epi.demography import Possible
from pyquant.epi.grouping import Grouping
from pyquant.epi.symptom_tables import as_deaths
from pyquant.methods.base import Quantifier
from pyquant.results.result import Result


@dataclass(frozen=True, eq=False)
class Coded:
    """The causes that are known, how those deaths were drawn, and the columns that say so."""

    labels: pd.Series
    drawn: dict[str, Any]
    columns: list[Any]

    @classmethod
    def find(
        cls, deaths: pd.DataFrame, cause: str, labels: str | None, **roles: Any
    ) -> Self | None:
        """Unless it is named as `labels`, a full column of causes is a truth to score against."""
        roles = {role: name for role, name in roles.items() if name is not None}
        named = [labels, *roles.values()]
        deaths, name = as_deaths("deaths", deaths, named), labels or cause
        known = pd.Series([None])
        if name in deaths and deaths[name].notna().any():
            known = partial_labels(deaths[name], len(deaths), name).rename(name)
        if known.isna().all() or (labels is None and not known.hasnans):
            if labels is not None or roles:
                raise ValueError(
                    f"{next(iter(roles), 'labels')} needs a cause in {name!r} for some of the "
                    "deaths, and none for the others."
                )
            return None
        drawn = {role: deaths[own] for role, own in roles.items()}
        drawn |= chances_of_sheet(deaths, known, drawn)
        return cls(known, drawn, [name, *filter(None, named), CHOSEN, CHANCE])

    def from_table(self, evidence: pd.DataFrame, grouping: Grouping, scores: bool) -> Audit:
        """From tools' answers if `scores`, and otherwise from symptoms."""
        setup = Setup(scores, name=str(self.labels.name))
        return build_audit(evidence, self.labels, grouping.cells, setup, **self.drawn)

    def from_model(self, model: Quantifier, symptoms: pd.DataFrame, grouping: Grouping) -> Audit:
        columns = {"labels": self.labels, "by": grouping.population_columns}
        return audit_with_model(model, symptoms, columns | self.drawn | grouping.design)


def audited(audit: Audit, deaths: pd.DataFrame, restrict: Any, estimand: str) -> Result:
    """`restrict` holds for the predictions. A known cause counts even if it breaks a rule."""
    possible = Possible.of(deaths, audit.classes, restrict).both
    if not possible.all():
        allowed = np.where(possible, audit.predictions + 1e-12, 0)
        audit = replace(audit, predictions=allowed / allowed.sum(axis=1, keepdims=True))
    result = AuditResult.of(audit, estimand)
    estimates = np.where(result.estimates < 1e-12, 0, result.estimates)  # what rounding left
    return replace(result, estimates=estimates, quantity="Cause fractions")
