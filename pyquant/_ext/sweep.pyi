from pyquant._typing import Array, Floats
from pyquant.design.samples import Samples

def median_adjusted_count(
    passed: Array, samples: Samples, tpr: Floats, fpr: Floats, threads: int
) -> Floats: ...
def tally_probabilities(
    pairs: Floats, threshold: float, slack: float
) -> tuple[float, float] | None: ...
