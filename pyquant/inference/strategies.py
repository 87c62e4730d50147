"""The one way from an estimate to its uncertainty."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from pyquant.inference.bootstrap import ResampledShares
from pyquant.inference.delta import delta_method
from pyquant.inference.draws import DrawsShares, posterior_of_draws
from pyquant.inference.finite import ROWS_AS_DRAWS, Superpopulation
from pyquant.inference.functional import Functional
from pyquant.inference.posterior import posterior
from pyquant.inference.request import Request, Uncertainty
from pyquant.inference.resampling import bootstrap, refit

Allowance = Callable[[Request, Uncertainty], Uncertainty]

RESAMPLING = {"bootstrap": bootstrap, "refit": refit}
FOR_SHARES = {"delta": delta_method, "posterior": posterior}


def infer(
    request: Request | Functional, cov_type: str, allowances: Iterable[Allowance] = ()
) -> Uncertainty:
    """Sampling error by the named strategy, widened by each allowance for a bias in shares."""
    if isinstance(request, Functional):
        if request.target.weights.min() < 0:
            raise ValueError("This estimate cannot take negative weights. Calibrate by raking.")
        drawn = Superpopulation.of(request.target)
        found = RESAMPLING[cov_type](replace(request, target=drawn))
        return found if drawn is request.target else replace(found, notes=(ROWS_AS_DRAWS,))
    if cov_type in RESAMPLING:
        uncertainty = RESAMPLING[cov_type](ResampledShares(request, cov_type))
    elif cov_type == "posterior" and isinstance(request.equation, DrawsShares):
        uncertainty = posterior_of_draws(request)
    else:
        uncertainty = FOR_SHARES[cov_type](request)
    for allow in allowances:
        uncertainty = allow(request, uncertainty)
    return uncertainty
