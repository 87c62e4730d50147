"""What `Auto`'s summary says about how much it corrected, and why."""

import numpy as np

from pyquant.data.checks import listing
from pyquant.inference.request import Request, Uncertainty
from pyquant.methods.auto.errors import Doubts
from pyquant.methods.auto.rule import Rule

LISTED_GROUPS = 6
ASSUMED_SHIFT = (
    "How much a new site can differ is assumed from other data. To measure it here, pass groups "
    "to fit."
)


def explain(rule: Rule, doubts: Doubts, request: Request, uncertainty: Uncertainty) -> list[str]:
    """A line for each group of the target, or for those that fit worst, and then advice."""
    weights, keys = doubts.judgement.weight, request.target.keys
    order = np.arange(len(weights))
    if len(weights) > LISTED_GROUPS:
        order = np.lexsort([-weights * doubts.judgement.effect, -doubts.novel])
    lines = []
    for g in order[:LISTED_GROUPS]:
        where = "" if keys is None else f" for {listing(keys[g])}"
        moved = abs(request.estimates[g] - doubts.judgement.counts[g]).sum() / 2
        lines.append(
            f"Correction{where}: moved {moved:.1%} of the count between classes, "
            f"{_reason(weights[g], rule.is_blind)}."
        )
        if (novel := np.floor(100 * doubts.novel[g])) > 0:
            lines.append(
                f"At least {novel:.0f}% of the rows{where} resemble no training class. The "
                "estimate counts them among the classes, and the intervals allow for their "
                "belonging to none."
            )
    if len(rest := weights[order[LISTED_GROUPS:]]):
        lines.append(f"Of the {len(rest)} other groups, {(rest > 0.5).sum()} count as new sites.")
    if (spread := rule.scorer.spread) is not None:
        effect = "which the errors count" if spread.effect else "no more than chance explains"
        lines.append(
            f"Left out in turn, the {spread.n_groups} training groups had a mean error of "
            f"{spread.mean_error:.3f}, {effect}."
        )
        if rule.scorer.is_fixed:
            lines[-1] += " That is too hopeful if the model behind the scores had seen them."
    elif weights.any():
        lines.append(ASSUMED_SHIFT)
    return lines + _advice(doubts, request, uncertainty)


def _reason(weight: float, blind: bool) -> str:
    if weight >= 0.95:
        return "as for a new site, whose classes may look different"
    if weight > 0:
        return f"weighting a new site by {max(weight, 0.01):.0%} and label shift by the rest"
    return "assuming label shift" + ", which these outputs cannot contradict" * blind


def _advice(doubts: Doubts, request: Request, uncertainty: Uncertainty) -> list[str]:
    """How many labels would halve the intervals, where the doubt about shift is most of them."""
    shares = request.estimates
    variances = uncertainty.covariance.diagonal().reshape(shares.shape).sum(axis=1)
    doubtful = np.einsum("gkk->g", doubts.from_shift) > variances / 2
    if not doubtful.any():
        return []
    low, high = (ends.reshape(shares.shape) for ends in uncertainty.intervals.bounds(0.05))
    # A plain random sample of n rows gives a width of 3.92 √(p(1 − p)/n); a model only helps.
    middles = (shares + (low + high) / 2) / 2
    spreads = np.sqrt(middles * (1 - middles)).sum(axis=1)
    needed = (2 * 3.92 * spreads[doubtful] / (high - low).sum(axis=1)[doubtful]) ** 2
    rows = np.array([design.observations for design in request.target.group_designs])[doubtful]
    count = int(np.minimum(10 * np.ceil(needed / 10), rows).sum())
    return [
        "Doubt about shift is most of the width of the intervals. Labels for about "
        f"{count:,} target rows would halve it: choose_rows draws them."
    ]
