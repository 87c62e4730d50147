"""What `Auto`'s summary says about how much it corrected, and why."""

import numpy as np

from pyquant.data.checks import listing
from pyquant.design.target import Target
from pyquant.methods.auto.rule import Correction
from pyquant.methods.auto.scorer import AutoScorer

LISTED_GROUPS = 6
ASSUMED_SHIFT = (
    "Where label shift fails, the errors rest on an assumed size of shift. To measure it, pass "
    "groups to fit, or the labels of a few random rows to quantify."
)


def explain(corrections: list[Correction], target: Target, scorer: AutoScorer) -> list[str]:
    """A line for each group of the target, or for those that fit worst."""
    evidence = "features" if scorer.probes_features else "scores"
    order = np.arange(len(corrections))
    if len(corrections) > LISTED_GROUPS:
        order = np.argsort([-correction.misfit[0] for correction in corrections], kind="stable")
    lines = []
    for g in order[:LISTED_GROUPS]:
        where = "" if target.keys is None else f" for {listing(target.keys[g])}"
        reason = _reason(corrections[g], evidence, scorer.probe.is_blind)
        lines.append(f"Correction{where}: {_amount(corrections[g])}, as {reason}.")
    if rest := [corrections[g].misfit[0] > 1 for g in order[LISTED_GROUPS:]]:
        lines.append(f"Of the {len(rest)} other groups, {sum(rest)} do not fit label shift.")
    if (spread := scorer.spread) is not None:
        effect = "which the errors count" if spread.variance else "no more than chance explains"
        lines.append(
            f"Left out in turn, the {spread.n_groups} training groups had a mean error of "
            f"{spread.mean_error:.3f}, {effect}."
        )
        if spread.strength != 1:
            lines[-1] += f" They did best with a prior of {spread.strength:g} times the usual size."
        if scorer.is_fixed:
            lines[-1] += " That is too hopeful if the model behind the scores had seen them."
    elif any(correction.misfit[0] > 1 for correction in corrections):
        lines.append(ASSUMED_SHIFT)
    return lines


def _amount(correction: Correction) -> str:
    made, full = (
        abs(shares - correction.counted).sum() / 2
        for shares in (correction.shares, correction.corrected)
    )
    return f"moved {made:.1%} of the count between classes (a full correction moves {full:.1%})"


def _reason(correction: Correction, evidence: str, blind: bool) -> str:
    prior = f"so the count is a prior worth {correction.prior_rows[0]:,.0f} rows"
    if blind:
        return f"these {evidence} cannot contradict label shift, {prior}"
    if correction.misfit[0] == 1:
        return f"the {evidence} show no harmful misfit to label shift, {prior}"
    return f"the {evidence} do not fit label shift, {prior}"
