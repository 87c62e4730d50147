"""Simulated verbal autopsies, for trying things out. No real death is in them."""

from typing import Any

import numpy as np
import pandas as pd

from pyquant.data.checks import as_seed, check_choice, check_count
from pyquant.epi.demography import age_groups

MAX_SIMULATED = 1_000_000
# Invented figures: the share of women, the ages, and the signs that go with each cause.
CAUSES = {
    "Heart disease": (0.45, (45, 90), ("chest_pain", "breathless", "swollen_legs", "sudden")),
    "Injury": (0.25, (15, 70), ("injury", "sudden", "bleeding")),
    "Malaria": (0.5, (15, 70), ("fever", "headache", "convulsions", "vomiting")),
    "Maternal": (1.0, (15, 44), ("pregnant", "bleeding", "convulsions", "belly_pain")),
    "Pneumonia": (0.5, (25, 90), ("fever", "cough", "breathless", "chest_pain")),
    "Prostate cancer": (0.0, (55, 90), ("urine_trouble", "weight_loss", "belly_pain")),
    "Stroke": (0.5, (45, 90), ("paralysis", "headache", "unconscious", "sudden")),
    "Tuberculosis": (0.4, (15, 75), ("cough", "weight_loss", "night_sweats", "fever")),
}
FRACTIONS = {
    "hospital": {"Simulated hospital": [0.125] * 8},
    "community": {
        "Simulated hills": [0.28, 0.10, 0.02, 0.04, 0.14, 0.05, 0.27, 0.10],
        "Simulated lake": [0.10, 0.08, 0.30, 0.10, 0.14, 0.02, 0.08, 0.18],
    },
}
TYPICAL, BACKGROUND, UNANSWERED = 0.65, 0.12, 0.04


def simulate_deaths(
    n_deaths: int = 1000, setting: str = "hospital", *, random_state: Any = 0
) -> pd.DataFrame:
    """Simulated adult deaths in the form that `read_deaths` gives. The figures are invented.

    "hospital" has eight causes in equal shares. "community" has two sites with other shares, and
    the same symptoms for each cause, so label shift holds. Both include the true `cause`, and in
    `assigned` the answer of a simulated tool that is often wrong and sometimes undetermined.

    Parameters
    ----------
    n_deaths : int
        The number of rows.
    setting : "hospital" or "community"
        These differ in their cause fractions.
    random_state : int, Generator or None
        Seeds the random draws.

    Returns
    -------
    DataFrame
        A row for each death, with its cause and symptoms.
    """
    check_choice("setting", setting, FRACTIONS)
    n = check_count("n_deaths", n_deaths, 1, MAX_SIMULATED)
    rng = np.random.default_rng([as_seed(random_state), list(FRACTIONS).index(setting)])
    names, sites = np.array(list(CAUSES)), FRACTIONS[setting]
    women, ages, signs = zip(*CAUSES.values(), strict=True)
    site = rng.integers(len(sites), size=n)
    cause = rng.multinomial(1, np.array(list(sites.values()))[site]).argmax(axis=1)
    female = rng.random(n) < np.array(women)[cause]
    youngest, oldest = np.array(ages)[cause].T
    symptoms = sorted({sign for own in signs for sign in own})
    chances = np.where([np.isin(symptoms, own) for own in signs], TYPICAL, BACKGROUND)
    answers = pd.DataFrame(rng.binomial(1, chances[cause]), columns=symptoms, dtype=float)
    answers["pregnant"] *= female
    # The tool's mistakes favour pneumonia.
    mistakes = rng.choice([*names, "Undetermined"], n, p=np.array([2, 1, 1, 0, 8, 0, 2, 1, 5]) / 20)
    deaths = pd.DataFrame(
        {
            "id": [f"simulated-{setting}-{number}" for number in range(1, n + 1)],
            "cause": names[cause],
            "assigned": np.where(rng.random(n) < 0.6, names[cause], mistakes),
            "site": np.array(list(sites))[site],
            "sex": np.where(female, "female", "male"),
            "age": rng.integers(youngest, oldest + 1).astype(float),
        }
    )
    deaths["age_group"] = age_groups(deaths)
    return pd.concat([deaths, answers.mask(rng.random(answers.shape) < UNANSWERED)], axis=1)
