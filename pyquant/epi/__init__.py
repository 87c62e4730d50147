"""Screening tests and verbal autopsy."""

from pyquant.epi.accuracy import concordance, csmf_accuracy
from pyquant.epi.assignments import read_assignments
from pyquant.epi.causes import cause_fractions, fit_causes, likeliest_causes
from pyquant.epi.correction import correct_causes
from pyquant.epi.counts import correct_counts
from pyquant.epi.error_rates import read_error_rates
from pyquant.epi.king_lu_checks import biased_symptoms, choose_subset_size
from pyquant.epi.reading import read_deaths
from pyquant.epi.screening import prevalence
from pyquant.epi.simulation import simulate_deaths
from pyquant.epi.validation import validate_resampled, validate_sites

__all__ = [
    "biased_symptoms",
    "cause_fractions",
    "choose_subset_size",
    "concordance",
    "correct_causes",
    "correct_counts",
    "csmf_accuracy",
    "fit_causes",
    "likeliest_causes",
    "prevalence",
    "read_assignments",
    "read_deaths",
    "read_error_rates",
    "simulate_deaths",
    "validate_resampled",
    "validate_sites",
]
