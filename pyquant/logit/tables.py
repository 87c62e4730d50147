"""From a formula and the roles of a table's columns to a result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyquant._typing import Table
from pyquant.audit.trained import audit_with_model
from pyquant.data.checks import as_seed, check_choice, listing
from pyquant.data.inputs import Inputs, holds_text
from pyquant.data.spelling import as_names, merge_spellings
from pyquant.design.target import Target
from pyquant.errors import DataWarning, IdentificationWarning, keep_warnings, warn
from pyquant.io.sources import Source
from pyquant.logit.fit import Regressors
from pyquant.logit.formula import Formula
from pyquant.logit.from_audit import fit_audit
from pyquant.logit.from_model import fit_model
from pyquant.logit.result import LogitResult
from pyquant.methods.base import Quantifier
from pyquant.wording import option
from pyquant.workflow.audit import audit_table
from pyquant.workflow.target import TargetTable
from pyquant.workflow.training import TrainingColumns


def regress_table(
    text: str,
    table: TargetTable,
    columns: TrainingColumns,
    model: Any,
    *,
    reference: Any,
    common_rates: bool,
    estimand: str,
    random_state: Any = 0,
) -> LogitResult:
    """`columns` name what predicts the class. Their label is the formula's."""
    check_choice("estimand", estimand, ("population", "sample"))
    check_choice("common_rates", common_rates, (False, True))
    formula, seed = Formula.parse(text), as_seed(random_state)
    label, event = formula.outcome
    _check_route(label, model, common_rates)
    named = (*formula.variables, *(name for name in columns.names() if name))
    roles = replace(table.columns, labels=label)
    table = replace(table, columns=roles, stream=False, expected=named)
    with keep_warnings() as raised:
        source = table.head
        if set(source.find(label)) & set(source.find(formula.variables)):
            raise ValueError(f"The label {label!r} cannot also be a covariate.")
        regressors, earlier = _regressors(formula, table, columns.categorical), []
        if model is None:
            audit = audit_table(table, replace(columns, label=str(label)), seed)
            fit = fit_audit(audit, event, regressors, estimand, seed)
        elif label is not None:
            audit = audit_with_model(model, _model_rows(model, source, columns), dict(table.roles))
            fit = fit_audit(audit, event, regressors, estimand, seed)
            fit = replace(fit, method=f"audit of {type(model).__name__}")
            earlier = [own for own in model.warnings_ if not isinstance(own, IdentificationWarning)]
        else:
            X, earlier = _model_rows(model, source, columns), model.warnings_
            model = getattr(model, "best_estimator_", model).suited_to(X)
            X, target = Target.build(X, **table.roles).without(X, model.fitted_.blank(X))
            fit = fit_model(model, X, target, regressors, estimand, common_rates)
        result = LogitResult.of(fit, regressors, estimand, reference)
    return replace(result, warnings=(*earlier, *raised))


def _check_route(label: str | None, model: Any, common_rates: bool) -> None:
    if label is None and model is None:
        raise ValueError(
            "Name the column of true labels on the left of the formula, as in 'label ~ year', or "
            f"pass a fitted quantifier, as in {option('model', 'MODEL')}."
        )
    if label is not None and common_rates:
        raise ValueError(
            f"{option('common_rates', True)} does not apply where the table has labels of its own."
        )
    if model is not None:
        if not isinstance(model, Quantifier):
            raise ValueError(f"model must be a fitted quantifier, not {type(model).__name__}.")
        model.check_fitted()


def _regressors(formula: Formula, table: TargetTable, categorical: Any) -> Regressors:
    source = table.head
    declared, columns = source.find(categorical), {}
    for name, own in zip(formula.variables, source.find(formula.variables), strict=True):
        if own in declared:
            columns[name] = source.categories(name)
            continue
        values = source.values(name) if source.is_file else source.frame[own]
        if holds_text(values):
            values = merge_spellings(source.names(name), f"Column {name!r}")
        columns[name] = values.infer_objects()
    covariates = pd.DataFrame(columns, source.frame.index)
    gaps = covariates.isna()
    if (incomplete := gaps.any(axis=1).to_numpy()).any():
        problem = (
            f"{source.name}: {incomplete.sum():,} of {len(gaps):,} rows have no value in "
            f"{listing(gaps.columns[gaps.any()])}"
        )
        if incomplete.all():
            raise ValueError(f"{problem}.")
        if not table.drop_missing:
            raise ValueError(
                f"{problem}. Fill in what is missing, or pass {option('drop_missing', True)} to "
                "leave those rows out."
            )
        warn(f"{problem}, and are left out.", DataWarning)
    design = {role: own for role, own in table.roles.items() if not role.startswith("label")}
    weights = Target.build(np.zeros(len(covariates)), **design).design.weights
    return Regressors.of(formula, covariates, ~incomplete & (weights != 0))


def _model_rows(model: Quantifier, source: Source, columns: TrainingColumns) -> Table:
    inputs = model.fitted_.inputs
    named = as_names(columns.text or columns.scores or columns.features)
    if named and (inputs is None or (inputs.single and len(named) == 1)):
        text = tuple(named) if columns.text else inputs.text and tuple(named) if inputs else ()
        return source.select(Inputs(tuple(named), text, len(named) == 1))
    if inputs is None:
        raise ValueError(
            "The model was fitted without column names. Name its columns in order, as in "
            f"{option('features', 'COLUMN')}, or its text."
        )
    if named or columns.exclude is not None:
        raise ValueError("The model knows its columns, so they are not named again.")
    return source.select(inputs) if source.is_file or inputs.single else source.frame
