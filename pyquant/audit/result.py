"""An audit's shares, beside what the model alone and the labels alone say."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pyquant._typing import Floats
from pyquant.audit.accuracy import Accuracy
from pyquant.audit.errors import ShareErrors
from pyquant.audit.estimator import Audit
from pyquant.data.checks import check_choice, check_number, listing
from pyquant.results.result import Result
from pyquant.results.summary import Summary

MOST_CLASSES_SHOWN = 50  # with their recall and precision, in the summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AuditResult(Result):
    """Class shares from a model's outputs on every row and true labels on a drawn few.

    `estimate` returns it for one table, and `quantify` when it is given `labels`. It has all that a
    `Result` has.

    Attributes
    ----------
    effective_labels : float
        How many labels, drawn in the same way, would be as precise with no model.

    References
    ----------
    Särndal, Swensson and Wretman (1992), *Model Assisted Survey Sampling*, Springer.

    Angelopoulos, Duchi and Zrnic (2023), PPI++: efficient prediction-powered inference.

    Olofsson et al. (2014), Good practices for estimating area and assessing accuracy of land
    change, *Remote Sensing of Environment* 148.

    Examples
    --------
    >>> import pyquant as pq
    >>> deaths = pq.epi.simulate_deaths(2000, "community")
    >>> deaths["gold"] = deaths["cause"].sample(300, random_state=0)
    >>> result = pq.estimate(deaths, label="gold", scores="assigned")
    >>> result.side_by_side().loc["Malaria"].round(2).to_dict()
    {'count (assigned)': 0.12, 'labels_alone': 0.17, 'estimate': 0.17}
    >>> result.accuracy().measure.unique().tolist()
    ['accuracy', 'recall', 'precision']
    """

    effective_labels: float
    _counts: Floats
    _alone: Floats
    _accuracy: Accuracy

    @classmethod
    def of(cls, audit: Audit, estimand: str, method: str = "audit", sized: bool = False) -> Self:
        """The shares in each group of an audit.

        Parameters
        ----------
        audit : Audit
        estimand : "population" or "sample"
        method : str
            For the summary's title.
        sized : bool
            Whether the weights add up to a population, so that there can be `totals`.

        Returns
        -------
        AuditResult
        """
        check_choice("estimand", estimand, ("population", "sample"))
        errors, alone = ShareErrors(audit), ShareErrors(audit.without_model())
        variances = [own.of_draw.diagonal() for own in (errors, alone)]
        shown = np.where(alone.unlabelled[:, None], np.nan, alone.audit.shares).ravel()
        # The variance of n labels out of N goes as 1/n − 1/N.
        n, size = audit.draw.size, audit.target.design.observed
        ratio = variances[0].sum() / variances[1].sum() if variances[1].sum() > 1e-20 else 1.0
        return cls(
            audit.target.index(audit.classes),
            errors.estimates.ravel(),
            errors.uncertainty(estimand),
            method,
            "design",
            estimand,
            size,
            n,
            (f"The labels were drawn {audit.draw.description}.", *audit.notes, *_gaps(errors)),
            sizes=errors.sizes(estimand) if sized else None,
            effective_labels=float(1 / (ratio * (1 / n - 1 / size) + 1 / size)),
            _counts=audit.counts.transpose(1, 0, 2).reshape(len(audit.predicted), len(shown)),
            _alone=shown,
            _accuracy=Accuracy.of(audit, estimand),
        )

    def side_by_side(self) -> pd.DataFrame:
        """Each model's own count, the labels alone, and the estimate.

        Returns
        -------
        DataFrame
            Indexed as `params` is. A model's shares fall short of 1 by its abstentions. The labels
            are weighted by their chances.
        """
        names = [f"count ({model})" for model in self._accuracy.models]
        columns = dict(zip(names, self._counts, strict=True))
        columns |= {"labels_alone": self._alone, "estimate": self.estimates}
        return pd.DataFrame(columns, index=self.index.copy())

    def accuracy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Each model's accuracy, and each class's recall and precision, in the whole table.

        Parameters
        ----------
        alpha : float
            The intervals are at level 1 − alpha.

        Returns
        -------
        DataFrame
            With the columns model, measure, class, estimate, std_error, conf_low and conf_high.
            An abstention counts as an error. A rate that no label bears on is NaN.
        """
        alpha = check_number("alpha", alpha, 0, 1, strict=True)
        return self._accuracy.frame(self.index.get_level_values(-1).unique(), alpha)

    def summary(self, alpha: float = 0.05) -> Summary:
        """The estimates beside the most accurate model's count and the labels alone.

        Parameters
        ----------
        alpha : float
            The intervals are at level 1 − alpha.

        Returns
        -------
        Summary
        """
        plain, models = super().summary(alpha), self._accuracy.models
        table, others, lines = plain.table.copy(), {}, []
        if models:
            best = int(self._accuracy.rates[:, 0].argmax())
            others["model_count"] = self._counts[best]
            lines = _accuracy_lines(self.accuracy(alpha), models[best])
        others["labels_alone"] = self._alone
        for place, (name, values) in enumerate(others.items(), plain.n_labels):
            cells = ["" if np.isnan(value) else f"{value:.4f}" for value in values]
            table.insert(place, name, cells, allow_duplicates=True)
        notes = self._summary_notes()
        at = len(notes) - len(self.warnings)
        return replace(plain, table=table, notes=(*notes[:at], *lines, *notes[at:]))

    def _summary_notes(self) -> list[str]:
        whose = "these very rows" if self.estimand == "sample" else "the rows' population"
        gain = self.effective_labels - self.n_training
        worth = (
            f"The model was worth {gain:,.0f} more labels: {self.effective_labels:,.0f} alone "
            "would be as precise."
            if gain >= 0.5
            else "The model added nothing to the labels and the way they were drawn."
        )
        return [
            f"Estimand: {self.estimand} ({whose}). "
            f"Rows: {self.nobs:,.0f}, of which {self.n_training:,.0f} have a label.",
            f"Errors count {'; and '.join(self.uncertainty.sources)}.",
            *self.notes,
            *self.uncertainty.notes,
            worth,
            *(f"Warning: {warning}" for warning in self.warnings),
        ]


def _gaps(errors: ShareErrors) -> list[str]:
    keys = errors.audit.target.keys
    if keys is None or not errors.unlabelled.any():
        return []
    names = listing(key[0] if len(key) == 1 else key for key in keys[errors.unlabelled])
    count = int((errors.units > 0).sum())
    rests = (
        f"The intervals assume that the model errs there as it does in the {count:,} groups with "
        "labels, and allow for how much those differ."
        if count > 1
        else "Too few groups have labels to show how groups differ, so the intervals are 0 to 1."
    )
    return [f"No label was drawn in {names}, where the estimates rest on the model alone. {rests}"]


def _accuracy_lines(frame: pd.DataFrame, best: str) -> list[str]:
    def listed(rows: pd.DataFrame, key: str) -> str:
        return "; ".join(
            f"{name} {row.estimate:.2f} ({row.conf_low:.2f} to {row.conf_high:.2f})"
            for name, row in zip(rows[key], rows.itertuples(), strict=True)
        )

    frame = frame.dropna(subset="estimate")
    lines = [f"Accuracy in the whole table: {listed(frame[frame.measure == 'accuracy'], 'model')}."]
    if frame.model.nunique() > 1:
        lines.append(f"model_count is that of {best}, the most accurate.")
    classes = frame[frame.model == best].groupby("class", sort=False)
    if 0 < len(classes) <= MOST_CLASSES_SHOWN:
        lines.append(f"How {best} does in each class:")
        lines += [f"- {name}: {listed(rows, 'measure')}" for name, rows in classes]
    return lines
